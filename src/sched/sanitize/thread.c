/* thread.c: goroutines as ThreadSanitizer sees them.
 *
 * Each is a fiber, kept in g->tool_state. Neither creating one nor switching to it orders anything,
 * so two goroutines race even if they took turns on one thread. Order comes only from a spawn and
 * from the calls in race.h. What goroutines share by accident, a reused stack or a thread's
 * thread-locals, is hidden.
 *
 * When the runtime is itself instrumented, each switch does order: that is how an M's and a P's
 * fields pass from one goroutine to the next. */
#include <link.h>
#include <sys/mman.h>

#include "base/race.h"
#include "os/call.h"
#include "os/memory.h"
#include "os/signal.h"
#include "sched/sanitize/sanitizer.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEAK_IMPORT void *__tsan_get_current_fiber(void);
WEAK_IMPORT void *__tsan_create_fiber(unsigned flags);
WEAK_IMPORT void __tsan_destroy_fiber(void *fiber);
WEAK_IMPORT void __tsan_switch_to_fiber(void *fiber, unsigned flags);
WEAK_IMPORT void __tsan_set_fiber_name(void *fiber, const char *name);
WEAK_IMPORT void __tsan_func_entry(void *return_address);
WEAK_IMPORT void __tsan_func_exit(void *unused);
WEAK_IMPORT void AnnotateIgnoreSyncBegin(const char *file, int line);
WEAK_IMPORT void AnnotateIgnoreSyncEnd(const char *file, int line);
WEAK_IMPORT void AnnotateBenignRaceSized(const char *file, int line, const volatile void *address,
                                         size_t size, const char *description);
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    SWITCH_ORDERED = 0,
    SWITCH_UNORDERED = 1,
    /* Before gcc 13 and clang 14, the tool ends the process at 8,128 threads and fibers. */
    MANY_FIBERS = 8000,
    SPAWN_NAMES = 4096,
};

static _Atomic int fiber_count;

static bool detect(void) {
    return __tsan_create_fiber != NULL;
}

static int excuse_thread_locals(struct dl_phdr_info *module, size_t size, void *arg) {
    (void)size, (void)arg;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS && module->dlpi_tls_data) {
            AnnotateBenignRaceSized(__FILE__, __LINE__, module->dlpi_tls_data,
                                    module->dlpi_phdr[i].p_memsz, "goroutines share a thread");
        }
    }
    return 0;
}

static void adopt(struct m *m) {
    m->g0.tool_state = __tsan_get_current_fiber();
    dl_iterate_phdr(excuse_thread_locals, NULL);
}

/* A newg moves, so its id stands for it. The tool keeps a clock for each address for ever, hence
 * the limit. Two spawns that share an address may hide a race, and never invent one. */
static const void *spawn_name(const struct newg *newg) {
    static uint64_t names[SPAWN_NAMES];
    return &names[newg->id % SPAWN_NAMES];
}

static void spawn(const struct newg *newg) {
    gort__race_release(spawn_name(newg));
}

static void begin(struct g *self) {
    gort__race_acquire(spawn_name(&self->origin));
}

/* The tool forgets who has used some memory only when it sees it mapped afresh. */
static void forget_accesses(struct stack *stack) {
    char *bottom = gort__stack_bottom(stack);
    size_t page = gort__os_page_size();
    size_t size = (gort__stack_span(stack) + page - 1) / page * page;
    gort__race_ignore_begin();
    long result =
        GORT_OS_CALL(mmap(bottom, size, PROT_READ | PROT_WRITE,
                          MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    gort__race_ignore_end();
    if (result < 0) {
        gort__fatal("cannot renew a stack for ThreadSanitizer: too many mappings");
    }
    gort__os_prefer_huge_pages(bottom, size, false);
}

/* The tool keeps a signal with the current fiber until that next calls libc, which one that parks
 * or ends may never do. So signals are blocked whenever the fiber changes, as it does inside the
 * calls that create and destroy one too. Blocking through libc delivers any that is being kept.
 * Restoring avoids libc, where the tool would see one fiber read what another wrote. */
static void restore_signals(const sigset_t *before) {
    GORT_OS_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, before, NULL, NSIG / 8);
}

/* A report says where each fiber was created. That should be the spawn, rather than whatever the
 * goroutine that made way for this one was doing, so g0 creates it, as if called from there. */
UNINSTRUMENTED static void *create_fiber(const void *spawn_pc) {
    struct m *m = gort__current_m();
    void *caller = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(m ? m->g0.tool_state : caller, SWITCH_UNORDERED);
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    __tsan_func_entry((void *)spawn_pc);
    void *fiber = __tsan_create_fiber(0);
    __tsan_func_exit(NULL);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    __tsan_switch_to_fiber(caller, SWITCH_UNORDERED);
    return fiber;
}

static void create(struct g *g) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    /* Relaxed, as anything stronger would order goroutines in an instrumented runtime. */
    if (atomic_fetch_add_explicit(&fiber_count, 1, memory_order_relaxed) == MANY_FIBERS &&
        !atomic_flag_test_and_set(&warned)) {
        gort__warn("%d goroutines are alive; ThreadSanitizer may not manage many more",
                   MANY_FIBERS);
    }
    char name[32];
    gort__format(name, sizeof name, "goroutine %lu", g->origin.id);
    sigset_t mask;
    gort__os_signals_block(&mask);
    g->tool_state = create_fiber(g->origin.spawn_pc);
    restore_signals(&mask);
    __tsan_set_fiber_name(g->tool_state, name);
}

static void destroy(struct g *g) {
    sigset_t mask;
    gort__os_signals_block(&mask);
    __tsan_destroy_fiber(g->tool_state);
    restore_signals(&mask);
    g->tool_state = NULL;
    atomic_fetch_sub_explicit(&fiber_count, 1, memory_order_relaxed);
}

UNINSTRUMENTED static void leaving(struct g *from, struct g *to) {
    sigset_t mask;
    gort__os_signals_block(&mask);
    if (RACE_INSTRUMENTED) {
        /* Stands for the store in gort__arch_switch(), which the tool cannot see. */
        __tsan_release((void *)&from->sp);
    }
    __tsan_switch_to_fiber(to->tool_state, RACE_INSTRUMENTED ? SWITCH_ORDERED : SWITCH_UNORDERED);
    restore_signals(&mask);
}

const struct sanitizer gort__thread_sanitizer = {
    .detect = detect,
    .adopt = adopt,
    .spawn = spawn,
    .open = forget_accesses,
    .create = create,
    .begin = begin,
    .destroy = destroy,
    .leaving = leaving,
};
