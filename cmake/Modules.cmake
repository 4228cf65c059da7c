# The optional libraries in modules/, and the pkg-config files of all the libraries.

set(gort_cmake_dir "${CMAKE_INSTALL_LIBDIR}/cmake/gort")

# Installs <name>.pc. Its paths are relative to itself, so the prefix can be chosen at install time.
function(gort_install_pkg_config name)
  cmake_parse_arguments(PARSE_ARGV 1 pc "" "DESCRIPTION" "VARIABLES;REQUIRES;CFLAGS;LIBS;LIBS_PRIVATE")
  list(JOIN pc_VARIABLES "\n" pc_VARIABLES)
  foreach(field REQUIRES CFLAGS LIBS LIBS_PRIVATE)
    list(JOIN pc_${field} " " pc_${field})
  endforeach()
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
    BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}" OUTPUT_VARIABLE libdir_to_includedir)
  configure_file("${gort_SOURCE_DIR}/cmake/library.pc.in" "${gort_BINARY_DIR}/${name}.pc" @ONLY)
  install(FILES "${gort_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

# gort_add_module(<name> DESCRIPTION <text> SOURCES <file>... [STATIC]
#                 [REPLACES_CORE]               it has the core's functions, and is linked instead
#                 [HEADERS <file>...]           public; installed beside gort.h
#                 [LIBRARIES <item>...]         imported targets or paths; users link them too
#                 [PACKAGES <package>...]       what find_package needs to define those targets
#                 [PC_REQUIRES <package>...]    the same dependencies, as pkg-config names them
#                 [USER_OPTIONS <flag>...]      compiler flags for the module's users
#                 [USER_LINK_OPTIONS <flag>...])
#
# Declares libgort-<name> as the target gort-<name>, known to users as gort::<name>, and installs it
# with gort-<name>.pc and man pages. As in the core, a function is exported if its name is gort_ and
# a letter and it is declared under `#pragma GCC visibility push(default)`.
function(gort_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;REPLACES_CORE" DESCRIPTION
    "SOURCES;HEADERS;LIBRARIES;PACKAGES;PC_REQUIRES;USER_OPTIONS;USER_LINK_OPTIONS")
  set(target gort-${name})
  if(GORT_SHARED AND NOT arg_STATIC)
    add_library(${target} SHARED ${arg_SOURCES})
    gort_link_as_shared_library(${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN")
  else()
    add_library(${target} STATIC ${arg_SOURCES})
  endif()
  add_library(gort::${name} ALIAS ${target})
  gort_compile_as_library(${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  if(arg_REPLACES_CORE)
    gort_offer_to_users(${target})
    get_target_property(core_libraries gort_static INTERFACE_LINK_LIBRARIES)
    list(REMOVE_ITEM core_libraries "${gort_tools_link}")
    target_link_libraries(${target} PRIVATE ${core_libraries})
    list(APPEND arg_USER_OPTIONS ${gort_user_options})
    list(APPEND arg_USER_LINK_OPTIONS -pthread)
    if(NOT GORT_SHARED)
      set(pc_libraries ${core_libraries})
    endif()
  else()
    target_link_libraries(${target} PUBLIC gort::gort)
    list(PREPEND arg_PC_REQUIRES gort)
  endif()
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
  target_compile_options(${target} INTERFACE ${arg_USER_OPTIONS})
  target_link_options(${target} INTERFACE ${arg_USER_LINK_OPTIONS})
  foreach(header IN LISTS arg_HEADERS)
    cmake_path(ABSOLUTE_PATH header)
    set_property(GLOBAL APPEND PROPERTY gort_module_headers "${header}")
    cmake_path(GET header PARENT_PATH directory)
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${directory}>")
  endforeach()

  if(NOT GORT_INSTALL)
    # Built only if something links it.
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  install(TARGETS ${target} EXPORT ${target}-targets)
  install(EXPORT ${target}-targets NAMESPACE gort:: DESTINATION "${gort_cmake_dir}")
  install(FILES ${arg_HEADERS} TYPE INCLUDE)
  gort_install_pkg_config(${target} DESCRIPTION "${arg_DESCRIPTION}"
    REQUIRES ${arg_PC_REQUIRES} CFLAGS ${arg_USER_OPTIONS}
    LIBS ${arg_USER_LINK_OPTIONS} ${pc_libraries})
  list(JOIN arg_PACKAGES " " packages)
  set_property(GLOBAL APPEND_STRING PROPERTY gort_module_imports
    "_gort_import_module(${name} ${packages})\n")
endfunction()
