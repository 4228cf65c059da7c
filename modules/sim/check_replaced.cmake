# cmake -DNM=<nm> -DCORE=<objects> -DSIM=<objects> -P check_replaced.cmake
# A weak symbol that nothing replaces links without complaint, and so does a replacement that the
# core never calls. This compares what the two sets of objects define, and fails on either.
cmake_minimum_required(VERSION 3.21)

# Sets `names` to gort's symbols that have one of nm's `kinds`.
function(defined_in objects kinds names)
  execute_process(COMMAND "${NM}" -P -g ${objects} OUTPUT_VARIABLE table ERROR_QUIET
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\ngort_[a-z0-9_]+ [${kinds}]" found "\n${table}")
  list(TRANSFORM found REPLACE "^\n| .$" "")
  set(${names} ${found} PARENT_SCOPE)
endfunction()

function(forbid names why)
  foreach(name IN LISTS names)
    string(REPLACE gort__real_ gort_ name ${name})
    message(SEND_ERROR "${name} ${why}")
  endforeach()
endfunction()

defined_in("${CORE}" WV marked)
defined_in("${CORE}" TDR strong)
defined_in("${CORE}" T unlisted)
defined_in("${SIM}" TDRB replacements)

list(FILTER unlisted INCLUDE REGEX "^gort_[a-z]")
forbid("${unlisted}" "is public, and needs a line in modules/sim/every_call.h")

# The core has weak definitions for its own use too: see src/services.c.
list(REMOVE_ITEM marked ${strong})

set(unreplaced ${marked})
list(REMOVE_ITEM unreplaced ${replacements})
forbid("${unreplaced}" "is marked SIM_REPLACES in the core, but modules/sim does not replace it")

list(FILTER replacements INCLUDE REGEX "^gort__")
list(FILTER replacements EXCLUDE REGEX "^gort__sim")
list(REMOVE_ITEM replacements ${marked} gort__real_syscall_enter)
forbid("${replacements}" "is replaced in modules/sim, but the core does not mark it")
