# gort_wrap_flag: the link flag that sends a program's locks by way of src/sync/wrap.h.

set(gort_wrapped
  pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_unlock
  mtx_lock mtx_trylock mtx_timedlock mtx_unlock
  pthread_cond_wait pthread_cond_timedwait cnd_timedwait
  pthread_rwlock_rdlock pthread_rwlock_tryrdlock pthread_rwlock_timedrdlock
  pthread_rwlock_wrlock pthread_rwlock_trywrlock pthread_rwlock_timedwrlock pthread_rwlock_unlock
  flockfile ftrylockfile funlockfile fopencookie)

include(CheckFunctionExists)
set(CMAKE_REQUIRED_LIBRARIES -pthread)
check_function_exists(pthread_mutex_clocklock GORT_HAVE_CLOCK_LOCKS)
unset(CMAKE_REQUIRED_LIBRARIES)
if(GORT_HAVE_CLOCK_LOCKS)
  list(APPEND gort_wrapped pthread_mutex_clocklock pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock)
endif()

# The first caller may be in an archive that the linker reads after gort's, so one wrapper of each
# source file is asked for beforehand.
list(JOIN gort_wrapped ",--wrap=" gort_wrap_flag)
set(gort_wrap_flag "-Wl,--wrap=${gort_wrap_flag},--undefined=__wrap_flockfile,--undefined=__wrap_fopencookie")
add_compile_definitions(GORT__WRAPS)
