# A user's project that asks for the installed MODULES, and links each with a program from SOURCES.
cmake_minimum_required(VERSION 3.21)
project(modules C)

separate_arguments(MODULES UNIX_COMMAND "${MODULES}")
find_package(gort 0.1 REQUIRED COMPONENTS ${MODULES})

foreach(module IN LISTS MODULES)
  add_executable(with_${module} "${SOURCES}/${module}.c")
  target_link_libraries(with_${module} PRIVATE gort::${module})
endforeach()
