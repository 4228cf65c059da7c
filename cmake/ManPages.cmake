# Makes man pages from the headers of the core and of the modules, and installs them.

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_Interpreter_FOUND)
  gort_missing("Python 3.9" "the man pages")
  return()
endif()

get_property(gort_headers GLOBAL PROPERTY gort_module_headers)
list(FILTER gort_headers INCLUDE REGEX "\\.h$")
list(PREPEND gort_headers "${PROJECT_SOURCE_DIR}/include/gort.h")
set(gort_pages "${PROJECT_BINARY_DIR}/man/man3")

add_custom_command(OUTPUT "${gort_pages}/gort.3"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${gort_pages}"
  COMMAND Python3::Interpreter -B tools/make-man.py "${gort_pages}" ${PROJECT_VERSION} ${gort_headers}
  DEPENDS tools/make-man.py tools/header.py ${gort_headers}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Making the man pages" VERBATIM)
add_custom_target(gort_man_pages ALL DEPENDS "${gort_pages}/gort.3")
install(DIRECTORY "${gort_pages}" TYPE MAN OPTIONAL)
