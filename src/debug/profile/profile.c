/* profile.c: starting and finishing profiles, by call or by GORT_PROFILE.
 *
 * Whoever moves a profile from OFF or ON owns it. That is no lock, since the owner may park.
 *
 * Writing one allocates, which a signal handler may not. So each has a thread, its saver, that
 * sleeps until the profile is stopped or the process is about to end abnormally, and then writes
 * it. Whoever ends the process can wait for that, even on the thread that was stopping the profile.
 */
#include <string.h>

#include "base/race.h"
#include "debug/profile/pprof.h"
#include "debug/unwind/symbols.h"
#include "os/death.h"
#include "os/file.h"
#include "os/images.h"
#include "os/stand_in.h"
#include "sched/goroutine/enter.h"
#include "sched/proc/world.h"
#include "sched/state/service.h"
#include "sched/state/start.h"

/* The saver may need a lock that the end of the process has left held. */
#define SAVE_PATIENCE (10 * SECOND)

/* The last two are while it is being written: for a caller, or as the process ends abnormally. */
enum phase { OFF, CHANGING, ON, STOPPING, SAVING };

static struct profile {
    const struct profile_kind *kind;
    _Atomic int phase;
    _Atomic pid_t process; /* a child of fork sees its parent's */
    int fd, result;
    int64_t started;
    bool runtime_is_stopping;
    struct os_thread saver;
    struct note saver_note;
} profiles[] = {
    [GORT_PROFILE_CPU] = {.kind = &gort__cpu_profile},
    [GORT_PROFILE_BLOCK] = {.kind = &gort__block_profile},
    [GORT_PROFILE_MUTEX] = {.kind = &gort__mutex_profile},
    [GORT_PROFILE_GOROUTINE] = {.kind = &gort__goroutine_profile},
};
_Static_assert(COUNT_OF(profiles) == COUNT_OF(gort__options.profile_paths), "one path for each");

#define FOR_EACH_PROFILE(name) \
    for (struct profile * (name) = profiles + 1; (name) < profiles + COUNT_OF(profiles); (name)++)

static bool take(struct profile *profile, int from, int to) {
    bool taken = atomic_compare_exchange_strong(&profile->phase, &from, to);
    gort__race_acquire(profile);
    return taken;
}

static void put_back(struct profile *profile, int phase) {
    gort__race_release(profile);
    atomic_store(&profile->phase, phase);
}

/* Of one moment, rather than of the time since it began. */
static bool is_picture(const struct profile *profile) {
    return !profile->kind->start;
}

static void warn_of_loss(const struct profile *profile, int error) {
    gort__warn("the %s profile is incomplete: %s", profile->kind->name, strerror(-error));
}

/* It needs SYMBOLS_STACK_ROOM. */
static void complete(void *arg) {
    struct profile *profile = arg;
    const struct profile_kind *kind = profile->kind;
    int stopped = is_picture(profile) && profile->runtime_is_stopping ? 0 : kind->stop();
    gort__tally_close(kind->tally);
    int written = gort__pprof_write(profile->fd, kind,
                                    is_picture(profile) ? 0 : gort__os_now() - profile->started);
    int closed = gort__os_file_close(profile->fd);
    gort__tally_free(kind->tally);
    profile->result = stopped ? stopped : written ? written : closed;
}

/* ---- The saver ---- */

static bool is_being_written(const struct profile *profile) {
    return atomic_load(&profile->phase) >= STOPPING;
}

static void *save_if_asked(void *arg) {
    struct profile *profile = arg;
    gort__os_thread_name("gort-saver");
    gort__note_sleep(&profile->saver_note, NEVER);
    if (is_being_written(profile)) {
        gort__race_acquire(profile);
        complete(profile);
        if (profile->result != 0 && atomic_load(&profile->phase) == SAVING) {
            warn_of_loss(profile, profile->result);
        }
        put_back(profile, CHANGING);
    }
    atomic_fetch_sub(&gort__sched.thread_count, 1);
    return NULL;
}

static void await_writing(const struct profile *profile, int64_t deadline) {
    while (is_being_written(profile) && gort__os_now() < deadline) {
        gort__os_nap(MILLISECOND);
    }
}

static void save_all(void) {
    static _Atomic int64_t deadline;
    atomic_compare_exchange_strong(&deadline, &(int64_t){0}, gort__os_now() + SAVE_PATIENCE);
    FOR_EACH_PROFILE(profile) {
        if (!is_picture(profile) && atomic_load(&profile->process) == getpid()) {
            if (atomic_compare_exchange_strong(&profile->phase, &(int){ON}, SAVING)) {
                gort__note_wake(&profile->saver_note);
            }
            await_writing(profile, atomic_load(&deadline));
        }
    }
}

static int start_saver(struct profile *profile) {
    if (is_picture(profile)) {
        return 0;
    }
    /* A goroutine must remain stoppable here: it may wait for a lock that a stopped one holds. */
    int error = gort__os_thread_start(&profile->saver, save_if_asked, profile,
                                      gort__current_m() ? gort__options.preempt_signal : 0);
    if (error == 0) {
        atomic_fetch_add(&gort__sched.thread_count, 1);
        atomic_store(&gort__os_death_observer, save_all);
        gort__os_stand_ins_hold();
    }
    return error;
}

static void stop_saver(struct profile *profile) {
    if (!is_picture(profile)) {
        gort__race_release(profile);
        gort__note_wake(&profile->saver_note);
        gort__os_thread_join(&profile->saver);
        gort__os_stand_ins_release();
    }
}

/* ---- Starting and stopping ---- */

static int begin(struct profile *profile) {
    const struct profile_kind *kind = profile->kind;
    int result = gort__tally_open(kind->tally);
    if (result != 0) {
        return result;
    }
    gort__os_images_refresh();
    profile->process = getpid();
    profile->started = gort__os_now();
    result = start_saver(profile);
    if (result == 0 && kind->start && (result = kind->start()) != 0) {
        stop_saver(profile);
    }
    if (result != 0) {
        gort__tally_close(kind->tally);
        gort__tally_free(kind->tally);
    }
    return result;
}

static int start(struct profile *profile, const char *path) {
    if (!take(profile, OFF, CHANGING)) {
        return -EBUSY;
    }
    profile->fd = gort__os_file_create(path);
    int result = profile->fd < 0 ? profile->fd : begin(profile);
    if (result != 0 && profile->fd >= 0) {
        gort__os_file_close(profile->fd);
    }
    put_back(profile, result == 0 ? ON : OFF);
    return result;
}

/* A picture has no saver, and goes on if there is no memory for a stack to write it on. */
static int stop(struct profile *profile, bool runtime_is_stopping) {
    if (!take(profile, ON, STOPPING)) {
        return -EINVAL;
    }
    profile->runtime_is_stopping = runtime_is_stopping;
    int error = 0;
    if (!is_picture(profile)) {
        stop_saver(profile);
    } else if (runtime_is_stopping) {
        complete(profile);
    } else {
        error = gort_grow_stack(SYMBOLS_STACK_ROOM, complete, profile);
    }
    int result = error ? error : profile->result;
    put_back(profile, error ? ON : OFF);
    return result;
}

static bool is_kind(int kind) {
    return kind > 0 && kind < (int)COUNT_OF(profiles);
}

SIM_REPLACES int gort_profile_start(int kind, const char *path) {
    int errno_before = errno;
    struct g *self = gort__enter_with_p();
    /* The handler of the signal that samples comes with the runtime's threads. */
    int result = kind == GORT_PROFILE_CPU && !self->m ? gort__threads_ensure() : 0;
    gort__leave(self);
    if (result == 0) {
        result = is_kind(kind) && path ? start(&profiles[kind], path) : -EINVAL;
    }
    errno = errno_before;
    return result;
}

SIM_REPLACES int gort_profile_stop(int kind) {
    int errno_before = errno;
    gort__leave(gort__enter_with_p());
    int result = is_kind(kind) ? stop(&profiles[kind], false) : -EINVAL;
    errno = errno_before;
    return result;
}

/* ---- When nobody is there to be told the result ---- */

static void stop_all(bool runtime_is_stopping) {
    FOR_EACH_PROFILE(profile) {
        if (profile->process != getpid() || atomic_load(&profile->phase) < ON) {
            continue;
        }
        /* With the world stopped, somebody may be holding malloc's lock. */
        int result =
            gort__world_is_stopped_by(gort__self()) ? -EDEADLK : stop(profile, runtime_is_stopping);
        if (result == -EINVAL) { /* another thread is stopping it, or ending the process */
            await_writing(profile, gort__os_now() + SAVE_PATIENCE);
            result = is_being_written(profile) ? -ETIMEDOUT : 0;
        }
        if (result != 0) {
            warn_of_loss(profile, result);
        }
    }
}

/* A destructor rather than an exit handler, so that the profiles cover the program's own. */
__attribute__((destructor)) static void stop_at_exit(void) {
    stop_all(false);
}

static void start_service(void) {
    FOR_EACH_PROFILE(profile) {
        const char *path = gort__options.profile_paths[profile - profiles];
        int result = path ? start(profile, path) : 0;
        if (result != 0) {
            gort__warn("cannot write the %s profile that GORT_PROFILE asks for to %s: %s",
                       profile->kind->name, path, strerror(-result));
        }
    }
}

/* The CPU profile reads the list of Ms, and needs the signal's handler. */
static void prepare_to_stop(void) {
    stop_all(true);
}

static void stop_service(void) {
    FOR_EACH_PROFILE(profile) {
        if (profile->kind->forget) {
            profile->kind->forget();
        }
    }
}

const struct service gort__profile_service = {
    .start = start_service, .prepare_to_stop = prepare_to_stop, .stop = stop_service};
