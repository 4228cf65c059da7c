# What backtraces can use beyond libc: the compiler's unwinder, and libbacktrace for files and lines.
include(CheckCSourceCompiles)
include(CMakePushCheckState)

# musl-gcc on a glibc system borrows an unwinder that was built for glibc. That one calls
# _dl_find_object, which src/os/loader.c then supplies, and needs an index of the unwind tables, which
# musl-gcc does not ask the linker for. It also calls pthread_once through a weak reference.
check_c_source_compiles("
  #include <unwind.h>
  int main(void) { return _Unwind_Backtrace(0, 0); }" GORT_UNWINDER_SUITS_LIBC)
if(NOT GORT_UNWINDER_SUITS_LIBC)
  gort_core_uses(DEFINITIONS GORT_SUPPLY_FIND_OBJECT)
  target_link_libraries(gort_static INTERFACE -Wl,--eh-frame-hdr,--undefined=pthread_once)
endif()

# libbacktrace lies among gcc's own files. clang links from there but does not include from there,
# and would find the wrong <stdatomic.h> if it did, so the header is named in full.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=include/backtrace.h
  OUTPUT_VARIABLE gort_backtrace_header OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${gort_backtrace_header}")
  set(gort_backtrace_header backtrace.h)
endif()

cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES -lbacktrace)
if(GORT_SHARED)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared)
endif()
check_c_source_compiles("
  #include <${gort_backtrace_header}>
  int main(void) { return backtrace_pcinfo(backtrace_create_state(0, 1, 0, 0), 0, 0, 0, 0); }"
  GORT_HAVE_LIBBACKTRACE)
cmake_pop_check_state()

# The core takes a private copy, whose mappings src/debug/unwind/tables.c can then give back. Every
# library that is made of the core's sources needs the object, which is GORT_PRIVATE_OBJECTS.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE gort_backtrace_archive OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${gort_backtrace_archive}")
  set(GORT_HAVE_LIBBACKTRACE OFF)
endif()

function(gort_copy_libbacktrace object)
  foreach(name backtrace_create_state backtrace_pcinfo backtrace_syminfo)
    list(APPEND kept --keep-global-symbol=${name})
    list(APPEND renamed --redefine-sym ${name}=gort__${name})
  endforeach()
  list(APPEND renamed --redefine-sym mmap=gort__tables_map --redefine-sym munmap=gort__tables_unmap)
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND "${CMAKE_LINKER}" -r --whole-archive "${gort_backtrace_archive}" -o "${object}.new")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${CMAKE_OBJCOPY}" ${kept} "${object}.new")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${CMAKE_OBJCOPY}" ${renamed} "${object}.new")
  file(COPY_FILE "${object}.new" "${object}" ONLY_IF_DIFFERENT)
endfunction()

if(GORT_HAVE_LIBBACKTRACE)
  set(GORT_PRIVATE_OBJECTS "${gort_BINARY_DIR}/libbacktrace.o")
  gort_copy_libbacktrace("${GORT_PRIVATE_OBJECTS}")
  gort_core_uses(DEFINITIONS "GORT_BACKTRACE_HEADER=\"${gort_backtrace_header}\"")
  target_sources(gort_static PRIVATE "${GORT_PRIVATE_OBJECTS}")
  if(GORT_SHARED)
    target_sources(gort PRIVATE "${GORT_PRIVATE_OBJECTS}")
  endif()
else()
  gort_missing(libbacktrace "files, lines and static functions in backtraces")
endif()
