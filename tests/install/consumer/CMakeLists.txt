# A user's project. It fetches gort if GORT_URL is set, and otherwise looks for an installed one.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(GORT_URL)
  include(FetchContent)
  FetchContent_Declare(gort GIT_REPOSITORY "${GORT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(gort)
else()
  find_package(gort 0.1 REQUIRED COMPONENTS prologue ${EXTRA_COMPONENT})
endif()

foreach(library gort static prologue)
  add_executable(with_${library} program.c)
  target_link_libraries(with_${library} PRIVATE gort::${library})
endforeach()

add_executable(without_tools hello.c)
target_link_libraries(without_tools PRIVATE gort::static)
set_target_properties(without_tools PROPERTIES GORT_NO_TOOLS ON)
