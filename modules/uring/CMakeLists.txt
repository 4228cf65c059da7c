find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(LIBURING QUIET liburing>=2.3)
endif()
if(NOT LIBURING_FOUND)
  gort_missing("liburing 2.3 and pkg-config" "gort-uring")
  return()
endif()

gort_add_module(uring DESCRIPTION "File I/O that parks, on io_uring"
  SOURCES files.c issuer.c perform.c ring.c
  HEADERS gort-uring.h
  LIBRARIES ${LIBURING_LINK_LIBRARIES}
  PC_REQUIRES liburing)
target_include_directories(gort-uring SYSTEM PUBLIC ${LIBURING_INCLUDE_DIRS})
