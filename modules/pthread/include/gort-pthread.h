/* gort-pthread.h: compiles a threaded program onto goroutines. docs/pthread.md is its manual.
 *
 * The compiler reads this before each source file. It includes nothing, so the program's feature
 * macros still decide what libc declares. Only the symbols that those declarations refer to change.
 * The other headers in this folder add to libc's headers of the same names. */
#if !defined(GORT_PTHREAD_H) && !defined(__ASSEMBLER__)
#define GORT_PTHREAD_H
#pragma GCC system_header

/* ---- What is refused ---- */

#ifdef __cplusplus
#error "gort-pthread is for C: half of std::thread, std::mutex and std::condition_variable is \
compiled into the C++ library, and would stay on real threads. Use gort.hpp."
#endif

#ifdef _OPENMP
#error "gort-pthread cannot map OpenMP, whose settings and threadprivate data are thread-locals."
#endif

#ifdef __is_identifier
#if !__is_identifier(__declspec)
#error "gort-pthread cannot map __declspec(thread), a thread-local. Compile without __declspec."
#endif
#endif

/* Makes a compile error wherever it is expanded. */
#define GORT__REFUSE(why) GORT__PRAGMA(GCC error why)
#define GORT__PRAGMA(text) _Pragma(#text)

/* clang-format off */
#define GORT__NO_THREAD_LOCALS GORT__REFUSE("gort-pthread cannot map a thread-local: goroutines share threads, and move between them. Use pthread_key_create.")
#define GORT__NO_CANCELLING GORT__REFUSE("gort-pthread cannot map cancellation: nothing can stop a goroutine from outside. Ask the thread to return.")
#define GORT__NO_SHARING GORT__REFUSE("gort-pthread cannot map a process-shared lock: another process cannot wake a goroutine.")
#define GORT__NO_SCHEDULING GORT__REFUSE("gort-pthread cannot map a thread's CPUs, priority or CPU clock: a goroutine has no thread of its own.")
#define GORT__NO_STACKS GORT__REFUSE("gort-pthread cannot map a stack's address or a default size: gort provides the stacks. Use pthread_attr_setstacksize.")
#define GORT__NO_NAMESPACES GORT__REFUSE("gort-pthread cannot map a change of namespace: it would apply to other goroutines on that thread, and not to new threads.")
#define GORT__NO_TARGETS GORT__REFUSE("gort-pthread cannot map a signal or an id for one thread: a goroutine has no thread of its own.")
#define GORT__NO_MASKS GORT__REFUSE("gort-pthread cannot map every signal mask: gort's threads keep the one that main had when the first thread was created. If by then main has blocked each signal that must stay pending, compile with -DGORT_PTHREAD_EARLY_MASK.")
#define GORT__NO_OLD_SIGNALS GORT__REFUSE("gort-pthread cannot map this obsolete signal function. Use sigaction or pthread_sigmask.")
/* clang-format on */

#define __thread GORT__NO_THREAD_LOCALS
#define _Thread_local GORT__NO_THREAD_LOCALS
#if defined(__STDC_VERSION__) && __STDC_VERSION__ > 201710L
#define thread_local _Thread_local
#endif

/* ---- What is mapped ---- */

/* glibc's macros for isalpha and the like let the compiler keep the address of a thread-local. */
#define __NO_CTYPE 1

#pragma redefine_extname pthread_create gort_pthread_create
#pragma redefine_extname pthread_join gort_pthread_join
#pragma redefine_extname pthread_tryjoin_np gort_pthread_tryjoin_np
#pragma redefine_extname pthread_timedjoin_np gort_pthread_timedjoin_np
#pragma redefine_extname pthread_clockjoin_np gort_pthread_clockjoin_np
#pragma redefine_extname pthread_detach gort_pthread_detach
#pragma redefine_extname pthread_self gort_pthread_self
#pragma redefine_extname pthread_exit gort_pthread_exit
#pragma redefine_extname pthread_setname_np gort_pthread_setname_np
#pragma redefine_extname pthread_getname_np gort_pthread_getname_np
#pragma redefine_extname pthread_setcancelstate gort_pthread_setcancelstate
#pragma redefine_extname pthread_setcanceltype gort_pthread_setcanceltype

#pragma redefine_extname pthread_mutex_init gort_pthread_mutex_init
#pragma redefine_extname pthread_mutex_destroy gort_pthread_mutex_destroy
#pragma redefine_extname pthread_mutex_lock gort_pthread_mutex_lock
#pragma redefine_extname pthread_mutex_trylock gort_pthread_mutex_trylock
#pragma redefine_extname pthread_mutex_timedlock gort_pthread_mutex_timedlock
#pragma redefine_extname pthread_mutex_clocklock gort_pthread_mutex_clocklock
#pragma redefine_extname pthread_mutex_unlock gort_pthread_mutex_unlock
#pragma redefine_extname pthread_mutex_consistent gort_pthread_mutex_consistent

#pragma redefine_extname pthread_cond_init gort_pthread_cond_init
#pragma redefine_extname pthread_cond_destroy gort_pthread_cond_destroy
#pragma redefine_extname pthread_cond_wait gort_pthread_cond_wait
#pragma redefine_extname pthread_cond_timedwait gort_pthread_cond_timedwait
#pragma redefine_extname pthread_cond_clockwait gort_pthread_cond_clockwait
#pragma redefine_extname pthread_cond_signal gort_pthread_cond_signal
#pragma redefine_extname pthread_cond_broadcast gort_pthread_cond_broadcast

#pragma redefine_extname pthread_rwlock_init gort_pthread_rwlock_init
#pragma redefine_extname pthread_rwlock_destroy gort_pthread_rwlock_destroy
#pragma redefine_extname pthread_rwlock_rdlock gort_pthread_rwlock_rdlock
#pragma redefine_extname pthread_rwlock_tryrdlock gort_pthread_rwlock_tryrdlock
#pragma redefine_extname pthread_rwlock_timedrdlock gort_pthread_rwlock_timedrdlock
#pragma redefine_extname pthread_rwlock_clockrdlock gort_pthread_rwlock_clockrdlock
#pragma redefine_extname pthread_rwlock_wrlock gort_pthread_rwlock_wrlock
#pragma redefine_extname pthread_rwlock_trywrlock gort_pthread_rwlock_trywrlock
#pragma redefine_extname pthread_rwlock_timedwrlock gort_pthread_rwlock_timedwrlock
#pragma redefine_extname pthread_rwlock_clockwrlock gort_pthread_rwlock_clockwrlock
#pragma redefine_extname pthread_rwlock_unlock gort_pthread_rwlock_unlock

#pragma redefine_extname pthread_spin_lock gort_pthread_spin_lock
#pragma redefine_extname pthread_barrier_init gort_pthread_barrier_init
#pragma redefine_extname pthread_barrier_destroy gort_pthread_barrier_destroy
#pragma redefine_extname pthread_barrier_wait gort_pthread_barrier_wait
#pragma redefine_extname pthread_once gort_pthread_once
#pragma redefine_extname pthread_key_create gort_pthread_key_create
#pragma redefine_extname pthread_key_delete gort_pthread_key_delete
#pragma redefine_extname pthread_getspecific gort_pthread_getspecific
#pragma redefine_extname pthread_setspecific gort_pthread_setspecific
#pragma redefine_extname pthread_sigmask gort_pthread_sigmask

#pragma redefine_extname sem_init gort_pthread_sem_init
#pragma redefine_extname sem_wait gort_pthread_sem_wait
#pragma redefine_extname sem_timedwait gort_pthread_sem_timedwait
#pragma redefine_extname sem_clockwait gort_pthread_sem_clockwait
#pragma redefine_extname sem_post gort_pthread_sem_post

#pragma redefine_extname sleep gort_pthread_sleep
#pragma redefine_extname usleep gort_pthread_usleep
#pragma redefine_extname nanosleep gort_pthread_nanosleep
#pragma redefine_extname clock_nanosleep gort_pthread_clock_nanosleep
#pragma redefine_extname sched_yield gort_pthread_sched_yield
#pragma redefine_extname poll gort_pthread_poll

#pragma redefine_extname clock_gettime gort_pthread_clock_gettime
#pragma redefine_extname gettimeofday gort_pthread_gettimeofday
#pragma redefine_extname time gort_pthread_time
#pragma redefine_extname timespec_get gort_pthread_timespec_get

#pragma redefine_extname sigaction gort_pthread_sigaction
#pragma redefine_extname sigprocmask gort_pthread_sigprocmask
#pragma redefine_extname sigaltstack gort_pthread_sigaltstack
#pragma redefine_extname gettid gort_pthread_gettid
#pragma redefine_extname syscall gort_pthread_syscall
#pragma redefine_extname uselocale gort_pthread_uselocale

#pragma redefine_extname thrd_create gort_pthread_thrd_create
#pragma redefine_extname thrd_join gort_pthread_thrd_join
#pragma redefine_extname thrd_detach gort_pthread_thrd_detach
#pragma redefine_extname thrd_current gort_pthread_thrd_current
#pragma redefine_extname thrd_exit gort_pthread_thrd_exit
#pragma redefine_extname thrd_sleep gort_pthread_thrd_sleep
#pragma redefine_extname thrd_yield gort_pthread_thrd_yield
#pragma redefine_extname call_once gort_pthread_call_once
#pragma redefine_extname mtx_init gort_pthread_mtx_init
#pragma redefine_extname mtx_destroy gort_pthread_mtx_destroy
#pragma redefine_extname mtx_lock gort_pthread_mtx_lock
#pragma redefine_extname mtx_trylock gort_pthread_mtx_trylock
#pragma redefine_extname mtx_timedlock gort_pthread_mtx_timedlock
#pragma redefine_extname mtx_unlock gort_pthread_mtx_unlock
#pragma redefine_extname cnd_init gort_pthread_cnd_init
#pragma redefine_extname cnd_destroy gort_pthread_cnd_destroy
#pragma redefine_extname cnd_wait gort_pthread_cnd_wait
#pragma redefine_extname cnd_timedwait gort_pthread_cnd_timedwait
#pragma redefine_extname cnd_signal gort_pthread_cnd_signal
#pragma redefine_extname cnd_broadcast gort_pthread_cnd_broadcast
#pragma redefine_extname tss_create gort_pthread_tss_create
#pragma redefine_extname tss_delete gort_pthread_tss_delete
#pragma redefine_extname tss_get gort_pthread_tss_get
#pragma redefine_extname tss_set gort_pthread_tss_set

#pragma redefine_extname bsd_signal gort_pthread_signal
#pragma redefine_extname sysv_signal gort_pthread_sysv_signal
#pragma redefine_extname __h_errno_location gort_pthread_h_errno_location

#endif
