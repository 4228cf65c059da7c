# The build options (see docs/settings.md), and the flags that everything in this tree shares.

include(GNUInstallDirs)

# GORT_DEVELOPING: whether tests, examples and benchmarks are built.
set(GORT_DEVELOPING OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
  set(GORT_DEVELOPING ${BUILD_TESTING})
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
  endif()
endif()

string(COMPARE EQUAL "${CMAKE_BUILD_TYPE}" Debug gort_debug_build)
option(GORT_SHARED "Build libgort.so beside libgort.a" ON)
option(GORT_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(GORT_CHECKS "Check the runtime's invariants as it runs" ${gort_debug_build})
option(GORT_WERROR "Treat warnings as errors" OFF)
option(GORT_REQUIRE_ALL "Fail if an optional dependency is missing" OFF)
set(GORT_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_CXX_STANDARD 17)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion)
if(GORT_WERROR)
  add_compile_options(-Werror)
endif()
if(GORT_CHECKS)
  add_compile_definitions(GORT_CHECKS=1)
endif()

if(GORT_SANITIZE)
  if(NOT GORT_SANITIZE MATCHES "^((address|thread)(,undefined)?|undefined(,address|,thread)?)$")
    message(FATAL_ERROR
      "GORT_SANITIZE is \"${GORT_SANITIZE}\": expected address, thread, undefined, "
      "address,undefined or thread,undefined.")
  endif()
  add_compile_options(-fsanitize=${GORT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GORT_SANITIZE})
endif()

# gort_missing(<dependency> <what is left out>)
# Call it when an optional dependency was not found.
function(gort_missing dependency left_out)
  if(GORT_REQUIRE_ALL)
    message(SEND_ERROR "${left_out} needs ${dependency}, and GORT_REQUIRE_ALL is on.")
  else()
    message(STATUS "gort: leaving out ${left_out}, which needs ${dependency}")
  endif()
endfunction()

# gort_add_subdirectories(<parent>)
# Adds every directory in <parent> that has a CMakeLists.txt. CI shortens some of its builds by
# listing the names of directories in GORT__LEAVE_OUT.
function(gort_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS "${parent}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH directory)
    cmake_path(GET directory FILENAME name)
    if(NOT name IN_LIST GORT__LEAVE_OUT)
      add_subdirectory("${directory}")
    endif()
  endforeach()
endfunction()
