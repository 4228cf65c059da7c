# A libFuzzer target for each parser. The test fuzz.NAME makes a fixed number of runs from a fixed
# seed, or only replays corpus/NAME where there is no libFuzzer.

set(fuzz_flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
if(GORT_TESTS_NATIVE AND GORT_TESTS_DYNAMIC AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_LINK_OPTIONS ${fuzz_flags})
  check_c_source_compiles("int LLVMFuzzerTestOneInput(void) { return 0; }" GORT_HAVE_LIBFUZZER)
  if(NOT GORT_HAVE_LIBFUZZER)
    gort_missing(libFuzzer "fuzzing")
  endif()
endif()

# gort_add_fuzzer(NAME RUNS FILE...), where the files under test are named from the top of the tree.
function(gort_add_fuzzer name runs)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  add_executable(fuzz-${name} ${name}.c ${ARGN})
  target_include_directories(fuzz-${name} PRIVATE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/examples")
  file(GLOB seeds CONFIGURE_DEPENDS corpus/${name}/*)
  if(GORT_HAVE_LIBFUZZER)
    target_compile_options(fuzz-${name} PRIVATE ${fuzz_flags})
    target_link_options(fuzz-${name} PRIVATE ${fuzz_flags})
    list(JOIN seeds "," seeds) # given a directory, it would add to it
    add_test(NAME fuzz.${name} COMMAND fuzz-${name} -seed=1 -runs=${runs} "-seed_inputs=${seeds}")
  else()
    target_sources(fuzz-${name} PRIVATE replay.c)
    add_test(NAME fuzz.${name} COMMAND fuzz-${name} ${seeds})
  endif()
  set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 60 LABELS fuzz)
endfunction()

gort_add_fuzzer(address 50000 src/io/address.c src/base/parse.c src/base/report.c)
gort_add_fuzzer(cgroup 10000)
gort_add_fuzzer(http 10000 examples/httpd/http.c)
gort_add_fuzzer(reader 3000 src/toolkit/reader.c)
gort_add_fuzzer(resp 10000 examples/kv/resp.c src/toolkit/reader.c)
gort_add_fuzzer(settings 10000 src/base/options.c src/base/parse.c)
