cmake_minimum_required(VERSION 3.21)

# The public header is the one place that states the version.
file(STRINGS include/gort.h gort_version_line REGEX "^#define GORT_VERSION \"")
string(REGEX MATCH "[0-9.]+" gort_header_version "${gort_version_line}")
project(gort VERSION ${gort_header_version} DESCRIPTION "Goroutines for C" LANGUAGES C ASM)

include(cmake/Platform.cmake)
include(cmake/Options.cmake)
include(cmake/Library.cmake)
include(cmake/Modules.cmake)

if(GORT_DEVELOPING)
  enable_testing()
  # Only tests and benchmarks use C++.
  include(CheckLanguage)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
  endif()
endif()

# Each of these looks for something that the core can use but does not need.
file(GLOB gort_detectors CONFIGURE_DEPENDS cmake/optional/*.cmake)
foreach(detector IN LISTS gort_detectors)
  include("${detector}")
endforeach()

gort_add_subdirectories(modules)

if(GORT_INSTALL)
  include(cmake/Install.cmake)
  include(cmake/ManPages.cmake)
endif()
if(GORT_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()

if(GORT_DEVELOPING)
  foreach(directory tests examples bench)
    if(EXISTS "${PROJECT_SOURCE_DIR}/${directory}/CMakeLists.txt"
       AND NOT directory IN_LIST GORT__LEAVE_OUT)
      add_subdirectory(${directory})
    endif()
  endforeach()
endif()
