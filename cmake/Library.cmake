# libgort. The sources are compiled once, as gort_objects, and make two targets:
#   gort::gort     the shared library, or the static one if GORT_SHARED is off
#   gort::static   the static library

# A frame larger than a stack's guard could jump over it, unless the compiler probes each page.
set(gort_user_options -fstack-clash-protection)
# Older clangs ignore that on aarch64. Plain -Werror would mistake any warning for their answer.
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  include(CheckCCompilerFlag)
  check_c_compiler_flag("-Werror=unused-command-line-argument ${gort_user_options}" GORT_CLANG_PROBES)
  if(NOT GORT_CLANG_PROBES)
    message(WARNING "This clang ignores ${gort_user_options}: a large frame can jump over a guard.")
    set(gort_user_options "")
  endif()
endif()

# `perf record -g` follows frame pointers, and loses the stack at the first function without one.
list(APPEND gort_user_options -fno-omit-frame-pointer)

include("${CMAKE_CURRENT_LIST_DIR}/Wrap.cmake")

# Compiles a target as part of one of gort's libraries.
function(gort_compile_as_library target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  set(options -fno-plt -fno-semantic-interposition -fexceptions -fasynchronous-unwind-tables
      -ffunction-sections ${gort_user_options})
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:${options}>")
  target_compile_definitions(${target} PRIVATE GORT__LIBRARY)
  # A parent project with no build type would otherwise get an unoptimised scheduler.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
  # The gdb commands read the runtime's types, whatever kind of build was installed.
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g>)
endfunction()

# Writes a shared library's version script. What a release first exported is listed in
# symbols/<release>/<target>.txt, and keeps that version for ever. Any other public name, which is
# gort_ and a letter, gets the newest version.
function(gort_write_version_script target script)
  set(past_releases 0.1 0.2)
  set(newest 0.3)
  set(nodes "")
  # What stands in for the core has its versions too, so that the other modules bind to it.
  string(REPLACE gort-sim "gort;gort-sim" parts ${target})
  foreach(release IN LISTS past_releases)
    set(names "")
    foreach(part IN LISTS parts)
      set(list "${gort_SOURCE_DIR}/cmake/symbols/${release}/${part}.txt")
      if(EXISTS "${list}")
        file(STRINGS "${list}" listed)
        list(APPEND names ${listed})
      endif()
    endforeach()
    if(names)
      string(APPEND nodes "GORT_${release} { global: ${names}; };\n")
    endif()
  endforeach()
  # gort-sim also exports some of libc's names, which must have no version to stand in for them.
  set(local "*")
  if(target STREQUAL gort-sim)
    set(local "gort__*; __start_*; __stop_*")
  endif()
  file(CONFIGURE OUTPUT "${script}" CONTENT
    "${nodes}GORT_${newest} { global: gort_[a-z]*; __wrap_*; local: ${local}; };")
endfunction()

# Binding at load time keeps the dynamic linker's large frames off goroutine and signal stacks.
function(gort_link_as_shared_library target)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  gort_write_version_script(${target} "${script}")
  set_target_properties(${target} PROPERTIES
    VERSION ${gort_VERSION} SOVERSION ${gort_VERSION_MAJOR} LINK_DEPENDS "${script}")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}"
    LINKER:-Bsymbolic-functions LINKER:-z,now LINKER:-z,relro LINKER:-z,noexecstack)
endfunction()

# Gives a target what a program that links it must be compiled with.
function(gort_offer_to_users target)
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:${gort_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_compile_options(${target} INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${gort_user_options}>")
  target_link_libraries(${target} INTERFACE -pthread ${gort_wrap_flag})
endfunction()

# gort_core_uses([DEFINITIONS <macro>...] [INCLUDES <directory>...] [LIBRARIES <name>...])
# Adds a dependency to the core. A library is named as for -l, so that gort.pc can list it.
function(gort_core_uses)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "DEFINITIONS;INCLUDES;LIBRARIES")
  target_compile_definitions(gort_objects PRIVATE ${arg_DEFINITIONS})
  target_include_directories(gort_objects SYSTEM PRIVATE ${arg_INCLUDES})
  list(TRANSFORM arg_LIBRARIES PREPEND -l)
  target_link_libraries(gort_static INTERFACE ${arg_LIBRARIES})
  if(GORT_SHARED)
    target_link_libraries(gort PRIVATE ${arg_LIBRARIES})
  endif()
endfunction()

file(GLOB_RECURSE gort_sources CONFIGURE_DEPENDS src/*.c)
# The other processor's switch would be an empty object, whose silence takes the library's marks of
# branch protection away.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND gort_sources "${gort_SOURCE_DIR}/src/arch/switch_aarch64.S")
  string(REGEX MATCHALL "-mbranch-protection=[^ ]+" gort_protection "${CMAKE_C_FLAGS}")
  list(JOIN gort_protection " " gort_protection)
  string(APPEND CMAKE_ASM_FLAGS " ${gort_protection}")
else()
  list(APPEND gort_sources "${gort_SOURCE_DIR}/src/arch/switch_x86_64.S")
endif()
add_library(gort_objects OBJECT ${gort_sources})
target_include_directories(gort_objects PRIVATE include src)
gort_compile_as_library(gort_objects)

add_library(gort_static STATIC $<TARGET_OBJECTS:gort_objects>)
set_target_properties(gort_static PROPERTIES OUTPUT_NAME gort EXPORT_NAME static)
gort_offer_to_users(gort_static)
# Profiles need the index of the unwind tables, which gcc leaves out of a static program.
target_link_libraries(gort_static INTERFACE -Wl,--eh-frame-hdr)

# GORT_TRACE, GORT_FLIGHT and GORT_PROFILE need code that a static program may never call. This flag
# asks for it, unless the program has the property GORT_NO_TOOLS. See src/services.c.
set(gort_tools_flag -Wl,--undefined=gort_trace_start,--undefined=gort_profile_start)
set(gort_tools_link "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:GORT_NO_TOOLS>>>:${gort_tools_flag}>")
target_link_libraries(gort_static INTERFACE "${gort_tools_link}")

if(GORT_SHARED)
  add_library(gort SHARED $<TARGET_OBJECTS:gort_objects>)
  target_link_libraries(gort PRIVATE -pthread ${gort_wrap_flag})
  gort_link_as_shared_library(gort)
  gort_offer_to_users(gort)
else()
  add_library(gort INTERFACE)
  target_link_libraries(gort INTERFACE gort_static)
endif()

add_library(gort::gort ALIAS gort)
add_library(gort::static ALIAS gort_static)

if(GORT_HAVE_CLOCK_LOCKS)
  gort_core_uses(DEFINITIONS GORT_HAVE_CLOCK_LOCKS)
endif()

# Before glibc 2.34, timer_create and dladdr were in libraries of their own.
include(CheckFunctionExists)
check_function_exists(timer_create GORT_LIBC_HAS_TIMERS)
if(NOT GORT_LIBC_HAS_TIMERS)
  gort_core_uses(LIBRARIES rt ${CMAKE_DL_LIBS})
endif()
