# Reads the functions of gort.h, so that a new one is simulated with no list to keep. It writes:
#   real_names.h   a macro for each, which turns gort_NAME into gort__real_NAME
#   every_call.h   a line for each, for its includer to expand: see calls.c

# These concern only the caller. Some seeds make no choice there, which shortens the search.
set(private_calls "^(now|after|since|id|maxprocs|key_.*|defer_.*|.*_new(_with)?|.*_retain|"
  "chan_(cap|sized)|ctx_(current|done|deadline)|timer_chan|group_ctx|addr_format)$")
list(JOIN private_calls "" private_calls)

set(inputs "${gort_SOURCE_DIR}/include/gort.h" "${CMAKE_CURRENT_SOURCE_DIR}/calls.c")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
file(READ "${gort_SOURCE_DIR}/include/gort.h" header)
file(READ "${CMAKE_CURRENT_SOURCE_DIR}/calls.c" written_by_hand)
string(REGEX MATCHALL "\nGORT__API [^;]*" declarations "${header}")

set(real_names "")
set(every_call "")
foreach(declaration IN LISTS declarations)
  string(REGEX REPLACE "[ \n]+" " " declaration "${declaration}")
  if(NOT declaration MATCHES "([a-z][a-z0-9_ ]*[ *]+)gort_([a-z0-9_]+)\\((.*)\\)$")
    message(FATAL_ERROR "gort-sim cannot read this declaration of gort.h:${declaration}")
  endif()
  set(type "${CMAKE_MATCH_1}")
  set(name "${CMAKE_MATCH_2}")
  set(parameters "${CMAKE_MATCH_3}")
  # These stand behind macros, and the program does not know that it calls them.
  if(name MATCHES "^(errno_location|chan_fits)$")
    continue()
  endif()
  string(APPEND real_names "#define gort_${name} gort__real_${name}\n")
  string(APPEND every_call "REAL(gort_${name}, gort__real_${name})\n")
  # C cannot pass on variable arguments. The test sim.exports fails if calls.c lacks such a one.
  if(parameters MATCHES "\\.\\.\\." OR written_by_hand MATCHES "\n[a-z_]+ gort_${name}\\(")
    continue()
  endif()

  string(REGEX REPLACE "\\(\\*([a-z_]+)\\)\\([^)]*\\)" "\\1" arguments "${parameters}")
  string(REGEX REPLACE "[^,]*[ *]([a-z0-9_]+)" "\\1" arguments "${arguments}")
  string(REGEX REPLACE "^void$" "" arguments "${arguments}")

  if(name MATCHES "${private_calls}")
    set(object OBJECT_PRIVATE)
  elseif(name MATCHES "(^|_)go(_|$)|waitgroup_add")
    set(object OBJECT_SPAWN)
  elseif(parameters MATCHES "^gort_case ")
    set(object OBJECT_ANY)
  elseif(parameters MATCHES "^(const )?(gort_[a-z]+ \\*|gort_fd )([a-z_]+)")
    set(object "(uintptr_t)${CMAKE_MATCH_3}")
  else()
    set(object OBJECT_NONE)
  endif()

  set(call "gort_${name}, gort__real_${name}, (${parameters}), (${arguments}), ${object}")
  if(type STREQUAL "void ")
    string(APPEND every_call "PROCEDURE(${call})\n")
  else()
    string(APPEND every_call "FUNCTION(${type}, ${call})\n")
  endif()
endforeach()

file(CONFIGURE OUTPUT real_names.h CONTENT "${real_names}" @ONLY)
file(CONFIGURE OUTPUT every_call.h CONTENT "${every_call}" @ONLY)
