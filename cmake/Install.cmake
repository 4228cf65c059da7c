# Installs the core, with what pkg-config and find_package need to find it.

install(TARGETS gort gort_static EXPORT gort-targets)
install(EXPORT gort-targets NAMESPACE gort:: DESTINATION "${gort_cmake_dir}")
install(FILES include/gort.h include/gort-macros.h include/gort.hpp TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES tools/gort-gdb.py DESTINATION "${CMAKE_INSTALL_DATADIR}/gort" OPTIONAL)

get_target_property(gort_static_libraries gort_static INTERFACE_LINK_LIBRARIES)
list(REMOVE_ITEM gort_static_libraries "${gort_tools_link}")
if(GORT_SHARED)
  list(REMOVE_ITEM gort_static_libraries ${gort_wrap_flag})
  set(gort_pc_libraries -pthread ${gort_wrap_flag} LIBS_PRIVATE ${gort_static_libraries})
else()
  set(gort_pc_libraries ${gort_static_libraries})
endif()
# The tools are not private, since `cc -static` is often given the flags for the shared library.
gort_install_pkg_config(gort DESCRIPTION "${PROJECT_DESCRIPTION}" CFLAGS ${gort_user_options}
  VARIABLES "gort_tools=${gort_tools_flag}" LIBS [[${gort_tools}]] ${gort_pc_libraries})

include(CMakePackageConfigHelpers)
get_property(gort_module_imports GLOBAL PROPERTY gort_module_imports)
configure_file(cmake/gort-config.cmake.in package/gort-config.cmake @ONLY)
write_basic_package_version_file(package/gort-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${gort_cmake_dir}")
