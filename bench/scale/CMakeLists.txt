# Loads that grow with the Ps. `bench-scale-real` runs them on this machine, and `bench-scale-model`
# on a modelled one, with a second copy of gort that reports its accesses. ../predict.py runs both.

file(GLOB workloads CONFIGURE_DEPENDS workloads/*.c)
add_executable(bench-scale-real real.c ${workloads})
target_link_libraries(bench-scale-real PRIVATE gort::gort)
add_dependencies(bench bench-scale-real)

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h GORT_HAS_GLIBC)
if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND GORT_HAS_GLIBC)
   OR CMAKE_CROSSCOMPILING OR GORT_SANITIZE OR GORT_CHECKS OR CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  return()
endif()

# The model follows frame pointers, and tells static data by its address.
add_compile_options(-O2 -fno-pie -fno-omit-frame-pointer -fno-optimize-sibling-calls -fexceptions)

file(GLOB model CONFIGURE_DEPENDS model/*.c)
add_library(scale_model STATIC ${model})

add_library(scale_modelled OBJECT ${gort_sources} ${workloads})
target_include_directories(scale_modelled PRIVATE ../../include ../../src)
set(reporting -fsanitize=thread -Wno-tsan -U_FORTIFY_SOURCE
    "-include${CMAKE_CURRENT_SOURCE_DIR}/model/prelude.h")
target_compile_options(scale_modelled PRIVATE "$<$<COMPILE_LANGUAGE:C>:${reporting}>")
set_target_properties(scale_modelled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_custom_command(OUTPUT hooked.o
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/model/hook.sh" hooked.o $<TARGET_FILE:scale_model>
          $<TARGET_OBJECTS:scale_modelled>
  DEPENDS model/hook.sh scale_model scale_modelled $<TARGET_OBJECTS:scale_modelled>
  COMMAND_EXPAND_LISTS VERBATIM)
add_executable(bench-scale-model hooked.o)
target_link_libraries(bench-scale-model PRIVATE scale_model -pthread -no-pie -Wl,-z,now ${gort_wrap_flag})
set_target_properties(bench-scale-model PROPERTIES LINKER_LANGUAGE C)
add_dependencies(bench bench-scale-model)

add_test(NAME bench.scale
  COMMAND "${PROJECT_SOURCE_DIR}/bench/predict.py" --bin "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" --check)
set_tests_properties(bench.scale PROPERTIES TIMEOUT 300 LABELS heavy)
