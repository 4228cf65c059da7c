/* seams.h: where the simulation meets the core, which is compiled for it with this file in front.
 *
 * Channels, locks, contexts, timers and descriptors are the core's own code. The scheduler beneath
 * them is linked but never runs: goroutines have an M and no P, which sends every wake-up through
 * a function, and the functions below are weak in the core, so that this folder's take their place.
 * The normal library knows nothing of this.
 *
 * Every file of this folder but calls.c includes it first. To them, as to the core, gort_NAME is
 * the function itself rather than the step that the program calls. */
#ifndef GORT_SIM_SEAMS_H
#define GORT_SIM_SEAMS_H

#ifdef __ASSEMBLER__
#define gort_syscall_enter gort__unused_syscall_enter
#else

#include "real_names.h"

#ifdef GORT_SIM_CORE
/* What the core asks of libc goes to kernel.c and watchdog.c. */
#pragma redefine_extname syscall gort__sim_syscall
#pragma redefine_extname close gort__sim_close
#pragma redefine_extname clock_gettime gort__sim_clock_gettime
#pragma redefine_extname pthread_atfork gort__sim_atfork
#pragma redefine_extname _exit gort__sim_exit
#endif

#include <gort.h>

#ifdef GORT_SIM_CORE
#define SEAM __attribute__((weak))

/* Any function of gort.h may be replaced, as replaced.c does. */
#define REAL(name, real) SEAM extern __typeof__(real) real;
#define FUNCTION(...)
#define PROCEDURE(...)
#include "every_call.h"
#undef REAL
#undef FUNCTION
#undef PROCEDURE

struct candidates;
struct endpoint;
struct extras;
struct g;
struct g_list;
struct service;
struct timer;

/* tasks.c */
SEAM int gort__spawn(gort_fn fn, void *arg, struct extras *extras, const void *spawn_pc);
SEAM int gort__spawn_inside(struct g *self, gort_fn fn, void *arg, const void *spawn_pc);
SEAM void gort__g_exit(struct g *self);
SEAM void gort__switch_away(struct g *self);
SEAM void gort__park_slowly(struct g *self, int64_t deadline);
SEAM void gort__ready_elsewhere(struct g *self, struct g *g);
SEAM void gort__ready_owner(struct g *self, struct g *g);
SEAM void gort__ready_all(struct g *self, struct g_list *list);
SEAM int gort__threads_ensure(void);

/* clock.c */
SEAM void gort__timer_arm(struct g *self, struct timer *timer,
                          int64_t (*fire)(struct g *, struct timer *, struct g_list *),
                          int64_t when);
SEAM bool gort__timer_disarm(struct timer *timer);

/* kernel.c */
SEAM int gort__poller_open(void (*deliver)(uint64_t, uint32_t, struct g_list *));
SEAM int gort__poller_add(int os_fd, uint32_t epoll_events, uint64_t token,
                          void (*deliver)(uint64_t, uint32_t, struct g_list *));
SEAM void gort__poller_remove(int os_fd);
SEAM void gort__poller_forget(int os_fd);
SEAM void gort__linger_finish(void);

/* hosts.c */
SEAM int gort__look_up(const struct endpoint *endpoint, gort_time deadline, struct candidates *out);

/* replaced.c */
SEAM uint32_t gort__thread_random_below(uint32_t limit);
SEAM void gort__panic_unrecovered(struct g *self, const char *message);
SEAM void gort__keep_consider(struct g *self);
SEAM void gort__set_owned_locks(int64_t count);
SEAM void gort__misuse(const char *what);
SEAM extern const struct service *const gort__services[];

#undef SEAM
#endif
#endif
#endif
