find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(MICROHTTPD QUIET libmicrohttpd>=0.9.72)
endif()
if(NOT MICROHTTPD_FOUND)
  gort_missing("libmicrohttpd 0.9.72 and pkg-config" "gort-inspect")
  return()
endif()

gort_add_module(inspect DESCRIPTION "Profiles, dumps and metrics of gort, over HTTP"
  SOURCES listener.c metrics.c pages.c server.c
  HEADERS gort-inspect.h
  LIBRARIES ${MICROHTTPD_LINK_LIBRARIES}
  PC_REQUIRES libmicrohttpd)
target_include_directories(gort-inspect SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIRS})
