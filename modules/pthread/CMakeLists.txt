# The headers in include/ stand in front of libc's, so they have a folder of their own, and the
# library itself is compiled without them.
gort_add_module(pthread DESCRIPTION "Compiles a program's POSIX threads onto gort's goroutines"
  SOURCES await.c barrier.c c11.c clock.c cond.c keys.c mutex.c once.c rwlock.c self.c semaphore.c
    signals.c sleep.c thread.c tie.c
  USER_OPTIONS "-I\${includedir}/gort-pthread" -include gort-pthread.h
  USER_LINK_OPTIONS -lm)
target_link_libraries(gort-pthread PRIVATE m)

# The same flags, as CMake spells them.
set_property(TARGET gort-pthread PROPERTY INTERFACE_COMPILE_OPTIONS
  "$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:-include gort-pthread.h>")
target_include_directories(gort-pthread INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/gort-pthread>")

# Signal handlers, key destructors and a thread may still be in it after a plug-in is unloaded.
if(GORT_SHARED)
  target_link_options(gort-pthread PRIVATE LINKER:-z,nodelete)
endif()

if(GORT_INSTALL)
  install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/gort-pthread")
endif()
