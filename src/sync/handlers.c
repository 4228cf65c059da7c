#include "sync/handlers.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/race.h"
#include "os/imports.h"

/* ---- Finding the runtime ---- */

#define SET_TERMINATE "_ZSt13set_terminatePFvvE"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEAK_IMPORT void __gxx_personality_v0(void);
WEAK_IMPORT struct exceptions *__cxa_get_globals(void);
WEAK_IMPORT void *__cxa_begin_catch(void *exception);
WEAK_IMPORT void __cxa_end_catch(void);
WEAK_IMPORT void __cxa_rethrow(void);
/* NOLINTEND(bugprone-reserved-identifier) */
WEAK_IMPORT terminate_fn gort__set_terminate(terminate_fn handler) __asm__(SET_TERMINATE);

#define LOOK_UP(field, name) \
    (runtime.field = (__typeof__(runtime.field))gort__os_image_function(&image, name))

static struct cxx_runtime find_runtime(uintptr_t personality) {
    struct cxx_runtime runtime = {(uintptr_t)__gxx_personality_v0,
                                  __cxa_get_globals,
                                  __cxa_begin_catch,
                                  __cxa_end_catch,
                                  __cxa_rethrow,
                                  gort__set_terminate};
    struct os_image image;
    if (runtime.personality != personality) {
        gort__os_images_refresh();
        if (gort__os_image_at(personality, &image)) {
            LOOK_UP(personality, "__gxx_personality_v0");
            LOOK_UP(get_globals, "__cxa_get_globals");
            LOOK_UP(begin_catch, "__cxa_begin_catch");
            LOOK_UP(end_catch, "__cxa_end_catch");
            LOOK_UP(rethrow, "__cxa_rethrow");
            LOOK_UP(set_terminate, SET_TERMINATE);
        }
    }
    return runtime;
}

/* ---- Trying its unwinder ----
 *
 * Code that was linked with -static-libgcc has an unwinder of its own, to which ours hands frames.
 * That one aborts unless it has been used before. So we have the runtime rethrow something, and
 * leave at the first frame. */

struct trial {
    const struct cxx_runtime *runtime;
    struct switch_frame *way_back;
    _Atomic(void *) given_up;
    bool is_like_ours;
    struct _Unwind_Exception exception;
};

static _Unwind_Reason_Code stop_trial(int version, _Unwind_Action actions,
                                      _Unwind_Exception_Class kind,
                                      struct _Unwind_Exception *exception,
                                      struct _Unwind_Context *frame, void *arg) {
    (void)version, (void)actions, (void)kind, (void)exception;
    enum { NEARBY = 4096 };
    struct trial *trial = arg;
    if (trial->way_back) {
        trial->is_like_ours = (uintptr_t)trial->way_back - _Unwind_GetCFA(frame) < NEARBY;
        gort__arch_switch(&trial->given_up, trial->way_back);
    }
    return _URC_END_OF_STACK;
}

static void rethrow_trial(struct switch_frame *way_back, void *arg) {
    struct trial *trial = arg;
    _Unwind_ForcedUnwind(&trial->exception, stop_trial, trial); /* a rethrow now calls that too */
    trial->way_back = way_back;
    trial->runtime->begin_catch(&trial->exception);
    trial->runtime->rethrow();
}

static bool try_unwinder(const struct cxx_runtime *runtime) {
    struct trial trial = {.runtime = runtime};
    struct exceptions *record = runtime->get_globals();
    struct exceptions real = *record;
    record->caught = NULL;
    gort__arch_capture(rethrow_trial, &trial);
    *record = real;
    return trial.is_like_ours;
}

bool gort__ban_prepare(struct handler_ban *ban, uintptr_t personality) {
    if (ban->runtime.personality != personality) {
        struct cxx_runtime found = find_runtime(personality);
        if (found.personality != personality || !found.get_globals || !found.begin_catch ||
            !found.end_catch || !found.rethrow || !found.set_terminate || !try_unwinder(&found)) {
            return false;
        }
        ban->runtime = found;
    }
    return personality != 0;
}

/* ---- Borrowing std::terminate, which a runtime has one of for all threads ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loan {
    terminate_fn (*set_terminate)(terminate_fn handler); /* NULL while there are no bans */
    terminate_fn owners;
    size_t ban_count;
} loans[4];

static terminate_fn latest_owners; /* under the lock too */
static _Atomic terminate_fn ours;

static void divert_terminate(void) {
    static atomic_flag passed_on = ATOMIC_FLAG_INIT; /* the owner's may call the one it replaced */
    atomic_load (&ours)();
    /* The lock is held from when we become the handler until we know whom we replaced. */
    pthread_mutex_lock(&lock);
    terminate_fn owners = latest_owners;
    pthread_mutex_unlock(&lock);
    if (owners && !atomic_flag_test_and_set(&passed_on)) {
        owners();
    }
    abort();
}

static struct loan *find_loan_locked(terminate_fn (*set_terminate)(terminate_fn handler)) {
    GORT_ASSERT(pthread_mutex_trylock(&lock) == EBUSY);
    for (struct loan *loan = loans; loan < loans + COUNT_OF(loans); loan++) {
        if (loan->set_terminate == set_terminate) {
            return loan;
        }
    }
    return NULL;
}

static bool borrow_terminate(const struct cxx_runtime *runtime) {
    pthread_mutex_lock(&lock);
    struct loan *loan = find_loan_locked(runtime->set_terminate);
    loan = loan ? loan : find_loan_locked(NULL);
    if (loan) {
        loan->set_terminate = runtime->set_terminate;
        loan->ban_count++;
        terminate_fn before = runtime->set_terminate(divert_terminate);
        if (before != divert_terminate) {
            loan->owners = latest_owners = before;
        }
    }
    pthread_mutex_unlock(&lock);
    return loan != NULL;
}

static void give_back_terminate(const struct cxx_runtime *runtime) {
    pthread_mutex_lock(&lock);
    struct loan *loan = find_loan_locked(runtime->set_terminate);
    if (--loan->ban_count == 0) {
        terminate_fn before = runtime->set_terminate(loan->owners);
        if (before != divert_terminate) { /* the program has set another meanwhile */
            runtime->set_terminate(before);
        }
        loan->set_terminate = NULL;
    }
    pthread_mutex_unlock(&lock);
}

/* ---- The decoy. A destructor may park, so the thread's record is looked up at each use. ---- */

/* The pad is leaving a catch block, and has taken the decoy for that block's exception. */
static void end_real_catch(_Unwind_Reason_Code reason, struct _Unwind_Exception *decoy) {
    (void)reason;
    struct handler_ban *ban = CONTAINER_OF(decoy, struct handler_ban, decoy);
    ban->runtime.get_globals()->caught = ban->real.caught;
    ban->runtime.end_catch();
    struct exceptions *record = ban->runtime.get_globals();
    ban->real.caught = record->caught;
    record->caught = ban->decoy_as_caught;
}

bool gort__ban_begin(struct handler_ban *ban, terminate_fn on_terminate) {
    atomic_store(&ours, on_terminate);
    if (!borrow_terminate(&ban->runtime)) {
        return false;
    }
    struct exceptions *record = ban->runtime.get_globals();
    ban->real = *record;
    ban->decoy.exception_cleanup = end_real_catch;
    record->caught = NULL;
    ban->runtime.begin_catch(&ban->decoy);
    ban->decoy_as_caught = record->caught;
    record->uncaught_count = ban->real.uncaught_count + 1;
    ban->is_on = true;
    return true;
}

void gort__ban_end(struct handler_ban *ban) {
    if (ban->is_on) {
        ban->is_on = false;
        *ban->runtime.get_globals() = ban->real;
        give_back_terminate(&ban->runtime);
    }
}
