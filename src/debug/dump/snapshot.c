#include "debug/dump/snapshot.h"

#include "base/observers.h"
#include "debug/dump/sleeper.h"
#include "debug/unwind/cached_trace.h"
#include "os/images.h"
#include "os/memory.h"
#include "sched/goroutine/life.h"
#include "sched/keep/keep.h"
#include "sched/memory/pack.h"
#include "sched/runtime/stopper.h"
#include "sched/state/work.h"
#include "sync/labels.h"
#include "sync/mutex.h"

enum { BUCKET_COUNT = 1 << 16, CACHED_TRACE_COUNT = 127, CHUNK_SIZE = 1 << 20 };

/* The lock of a queue may be held by a thread that has crashed. */
#define NEWGS_PATIENCE (2 * SECOND)

struct chunk {
    struct chunk *previous;
    size_t used;
};

/* Zeroed memory that lasts as long as the snapshot, or NULL. Sizes are multiples of 8. */
static void *allocate(struct snapshot *snapshot, size_t size) {
    struct chunk *chunk = snapshot->chunks;
    if (!chunk || chunk->used + size > CHUNK_SIZE) {
        chunk = gort__os_map(CHUNK_SIZE);
        if (!chunk) {
            return NULL;
        }
        *chunk = (struct chunk){snapshot->chunks, sizeof *chunk};
        snapshot->chunks = chunk;
    }
    chunk->used += size;
    return (char *)chunk + chunk->used - size;
}

/* A step: a stopped goroutine may hold the loader's lock. */
static void learn_of_libraries(void *unused) {
    (void)unused;
    gort__os_images_refresh();
}

void gort__snapshot_open(struct snapshot *snapshot, struct protection *protection) {
    *snapshot = (struct snapshot){.protection = protection, .now = gort__os_now()};
    gort__protection_compute(protection, learn_of_libraries, NULL);
    snapshot->buckets = allocate(snapshot, BUCKET_COUNT * sizeof(struct group *));
    /* A memory checker would object to the search through whole stacks. */
    if (!gort__observed_by(OBSERVER_SANITIZER)) {
        snapshot->cached_traces =
            allocate(snapshot, CACHED_TRACE_COUNT * sizeof(struct cached_trace));
    }
}

void gort__snapshot_close(struct snapshot *snapshot) {
    while (snapshot->chunks) {
        struct chunk *chunk = snapshot->chunks;
        snapshot->chunks = chunk->previous;
        gort__os_unmap(chunk, CHUNK_SIZE);
    }
}

/* ---- Grouping ---- */

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static struct group *find_group(struct snapshot *snapshot, const struct likeness *likeness) {
    const uintptr_t *pcs = snapshot->trace.pcs;
    size_t pcs_size = likeness->frame_count * sizeof *pcs;
    uint64_t hash = mix(mix(likeness->function, likeness->lock_owner), likeness->elided);
    for (uint32_t i = 0; i < likeness->frame_count; i++) {
        hash = mix(hash, pcs[i]);
    }
    struct group **bucket = &snapshot->buckets[hash % BUCKET_COUNT];
    for (struct group *group = *bucket; group; group = group->next_in_bucket) {
        if (memcmp(&group->likeness, likeness, sizeof *likeness) == 0 &&
            memcmp(group->pcs, pcs, pcs_size) == 0) {
            return group;
        }
    }
    /* With room for its first member, so that no group is left without one. */
    struct member *first = allocate(snapshot, sizeof *first + sizeof(struct group) + pcs_size);
    if (!first) {
        return NULL;
    }
    struct group *group = (struct group *)(first + 1);
    *group = (struct group){snapshot->groups, *bucket, 0, UINT64_MAX, first, *likeness};
    memcpy(group->pcs, pcs, pcs_size);
    return snapshot->groups = *bucket = group;
}

static bool goes_before(const struct member *a, const struct member *b) {
    return a->waited != b->waited ? a->waited > b->waited : a->id < b->id;
}

/* Moves the others along to make room, dropping the last if there are enough. */
static void keep_member(struct snapshot *snapshot, struct group *group, struct member member) {
    struct member *kept = group->members;
    for (;; kept = kept->next) {
        if (goes_before(&member, kept)) {
            struct member displaced = *kept;
            *kept = member;
            kept->next = displaced.next;
            member = displaced;
        }
        if (!kept->next) {
            break;
        }
    }
    if (group->count < MEMBERS_KEPT && (kept->next = allocate(snapshot, sizeof member))) {
        member.next = NULL;
        *kept->next = member;
    }
}

/* The frames are in snapshot->trace. Returns the group, or NULL. */
static struct group *file(struct snapshot *snapshot, const struct likeness *likeness,
                          const struct member *member) {
    struct group *group = snapshot->buckets ? find_group(snapshot, likeness) : NULL;
    if (!group) {
        snapshot->omitted++;
        return NULL;
    }
    if (group->count == 0) {
        *group->members = *member;
    } else {
        keep_member(snapshot, group, *member);
    }
    group->count++;
    group->lowest_id = member->id < group->lowest_id ? member->id : group->lowest_id;
    return group;
}

static void file_again(struct snapshot *snapshot, const struct group *old, uint32_t dropped) {
    struct likeness likeness = old->likeness;
    likeness.frame_count -= dropped;
    memcpy(snapshot->trace.pcs, old->pcs + dropped, likeness.frame_count * sizeof *old->pcs);
    struct group *group = NULL;
    uint64_t unlisted = old->count;
    for (const struct member *member = old->members; member; member = member->next, unlisted--) {
        struct member alone = *member;
        alone.next = NULL;
        group = file(snapshot, &likeness, &alone);
    }
    if (!group) {
        snapshot->omitted += unlisted;
        return;
    }
    group->count += unlisted;
    group->lowest_id = old->lowest_id < group->lowest_id ? old->lowest_id : group->lowest_id;
}

void gort__snapshot_trim(struct snapshot *snapshot,
                         uint32_t (*surplus)(const struct group *group, void *arg), void *arg) {
    struct group **buckets = allocate(snapshot, BUCKET_COUNT * sizeof(struct group *));
    if (!buckets) {
        return;
    }
    const struct group *old = snapshot->groups;
    snapshot->groups = NULL;
    snapshot->buckets = buckets;
    for (; old; old = old->next) {
        file_again(snapshot, old, old->likeness.elided ? 0 : surplus(old, arg));
    }
}

static uint64_t rank(const struct group *group) {
    uint32_t flags = group->likeness.flags;
    return flags & GROUP_FOCUS ? 0 : group->lowest_id | (uint64_t) !!(flags & GROUP_THREAD) << 63;
}

/* A merge sort, since qsort may call malloc. */
static struct group *sorted(struct group *list) {
    if (!list || !list->next) {
        return list;
    }
    struct group *halves[2] = {NULL, NULL};
    for (int side = 0; list; side ^= 1) {
        struct group *group = list;
        list = group->next;
        group->next = halves[side];
        halves[side] = group;
    }
    halves[0] = sorted(halves[0]);
    halves[1] = sorted(halves[1]);
    for (struct group **end = &list; halves[0] || halves[1]; end = &(*end)->next) {
        int side = !halves[0] || (halves[1] && rank(halves[1]) < rank(halves[0]));
        *end = halves[side];
        halves[side] = halves[side]->next;
    }
    return list;
}

void gort__snapshot_sort(struct snapshot *snapshot) {
    snapshot->groups = sorted(snapshot->groups);
}

/* ---- Looking at one goroutine ---- */

const char *gort__wait_reason_text(enum wait_reason reason) {
    static const char *const texts[] = {
        [WAIT_CHAN_SEND] = "chan send",
        [WAIT_CHAN_RECV] = "chan receive",
        [WAIT_CHAN_SEND_NIL] = "chan send (nil chan)",
        [WAIT_CHAN_RECV_NIL] = "chan receive (nil chan)",
        [WAIT_SELECT] = "select",
        [WAIT_SELECT_NO_CASES] = "select (no cases)",
        [WAIT_SLEEP] = "sleep",
        [WAIT_IO] = "IO wait",
        [WAIT_MUTEX] = "sync.Mutex.Lock",
        [WAIT_RWMUTEX_LOCK] = "sync.RWMutex.Lock",
        [WAIT_RWMUTEX_RLOCK] = "sync.RWMutex.RLock",
        [WAIT_WAITGROUP] = "sync.WaitGroup.Wait",
        [WAIT_COND] = "sync.Cond.Wait",
        [WAIT_ONCE] = "sync.Once.Do",
        [WAIT_SEMA] = "semacquire",
        [WAIT_GROUP] = "group wait",
        [WAIT_WRITER] = "writer wait",
        [WAIT_TASK] = "task wait",
        [WAIT_CALLBACK] = "callback wait",
    };
    return reason < COUNT_OF(texts) && texts[reason] ? texts[reason] : "waiting";
}

static const char *status_text(const struct g *g) {
    switch (gort__g_state(g)) {
    case G_WAITING:
        return gort__wait_reason_text(g->reason);
    case G_RUNNABLE:
        return "runnable";
    case G_SYSCALL:
        return "syscall";
    case G_PREEMPTED:
        return "preempted";
    default:
        return "running";
    }
}

struct look {
    struct snapshot *snapshot;
    const struct g *g;
    const struct registers *registers;
    struct stack_copy sleeper; /* if its thread is asleep in the kernel */
    struct likeness likeness;
    struct member member;
};

static void read_name(struct member *member, const struct newg *newg) {
    const struct spawn_options *options = newg->options;
    const char *name = options ? options->name : NULL;
    if (name) {
        size_t length = strnlen(name, NAME_KEPT + 1);
        member->name_is_cut = length > NAME_KEPT;
        memcpy(member->name, name, length - member->name_is_cut);
    }
}

static void read_labels(struct member *member, const char *labels) {
    size_t size = gort__labels_size(labels);
    if (size > 0) {
        member->labels_are_cut = size > LABELS_KEPT;
        memcpy(member->labels, labels, member->labels_are_cut ? LABELS_KEPT : size);
    }
}

static void deliver(const struct look *look) {
    struct snapshot *snapshot = look->snapshot;
    if (snapshot->visit) {
        snapshot->visit(look->g, &look->likeness, &look->member, snapshot->trace.pcs);
    } else {
        file(snapshot, &look->likeness, &look->member);
    }
}

static struct look look_of(struct snapshot *snapshot, const struct newg *newg, const char *status) {
    return (struct look){
        .snapshot = snapshot,
        .likeness = {.status = status,
                     .function = (uintptr_t)newg->fn,
                     .spawn_pc = (uintptr_t)newg->spawn_pc},
        .member = {.id = newg->id, .parent_id = newg->parent_id},
    };
}

/* A step: these lie in the program's memory. */
static void read_details(void *arg) {
    struct look *look = arg;
    read_name(&look->member, &look->g->origin);
    read_labels(&look->member, gort__labels_of(look->g));
    gort__format(look->likeness.keeper, KEEPER_SIZE, "%s", gort__keeper_of(look->g));
    if (gort__observed_by(OBSERVER_LOCK_CYCLES) && gort__g_state(look->g) == G_WAITING) {
        look->likeness.lock_owner = gort__mutex_awaited_owner(look->g);
    }
}

static void unwind(struct look *look) {
    struct backtrace *trace = &look->snapshot->trace;
    if (look->registers) {
        gort__backtrace_take(trace, look->registers);
        return;
    }
    if (look->sleeper.words) {
        const uintptr_t outermost[] = {(uintptr_t)look->g->origin.fn, (uintptr_t)gort__goroutine};
        gort__backtrace_take_blind(trace, &look->sleeper, outermost);
        return;
    }
    const struct packed_stack *packed = look->g->packed;
    if (packed) {
        gort__backtrace_take_copy(trace, packed->bytes, packed->size,
                                  (uintptr_t)look->g->stack.top - packed->size);
        return;
    }
    struct g_position position = gort__world_position(look->g);
    if (!position.context && !position.frame) {
        look->likeness.flags |= gort__world_is_asleep(look->g) ? GROUP_ASLEEP : GROUP_ELSEWHERE;
        return;
    }
    struct registers registers =
        position.context ? gort__arch_registers_of_context(position.context)
                         : gort__arch_registers_of_frame(position.frame, (uintptr_t)position.sp);
    gort__backtrace_take(trace, &registers);
}

/* A step. */
static void read_stack(void *arg) {
    struct look *look = arg;
    struct snapshot *snapshot = look->snapshot;
    const struct g *g = look->g;
    const char *sp = look->registers ? NULL : load_acquire(&g->sp);
    if (!sp || !snapshot->cached_traces || !gort__stack_holds(&g->stack, sp)) {
        unwind(look);
        return;
    }
    const uintptr_t *words = gort__stack_view(g, sp);
    size_t count = (size_t)(g->stack.top - sp) / sizeof *words;
    struct cached_trace *cached_trace =
        &snapshot->cached_traces[mix(look->likeness.function, count) % CACHED_TRACE_COUNT];
    if (gort__cached_trace_matches(cached_trace, words, count)) {
        snapshot->trace = cached_trace->trace;
    } else {
        unwind(look);
        gort__cached_trace_set(cached_trace, words, count, &snapshot->trace);
    }
}

static void unwind_and_file(struct look *look) {
    struct snapshot *snapshot = look->snapshot;
    struct backtrace *trace = &snapshot->trace;
    trace->count = trace->elided = 0;
    trace->complete = false;
    if (look->g || look->registers) {
        gort__protection_compute(snapshot->protection, read_stack, look);
    }
    if (trace->count == 0 && look->registers) {
        trace->pcs[trace->count++] = look->registers->pc;
    }
    look->likeness.flags |= trace->complete ? 0 : GROUP_UNREADABLE;
    look->likeness.frame_count = trace->count;
    look->likeness.elided = trace->elided;
    deliver(look);
}

void gort__snapshot_add(struct snapshot *snapshot, const struct g *g,
                        const struct registers *registers) {
    struct look look = look_of(snapshot, &g->origin, status_text(g));
    look.g = g;
    look.registers = registers;
    look.likeness.flags = (registers ? GROUP_FOCUS : 0) | (g->thread_locks ? GROUP_LOCKED : 0);
    look.likeness.flags |= !registers && load_relaxed(&g->sp) ? GROUP_SWITCHED : 0;
    if (gort__g_state(g) == G_WAITING && !registers) {
        look.member.waited = snapshot->now - g->waiting_since;
    }
    gort__protection_compute(snapshot->protection, read_details, &look);
    gort__sleeper_copy(g, &look.sleeper);
    unwind_and_file(&look);
    gort__sleeper_free(&look.sleeper);
}

void gort__snapshot_add_thread(struct snapshot *snapshot, int thread_id, const char *status,
                               enum group_flags flags, const struct registers *registers) {
    unwind_and_file(&(struct look){
        .snapshot = snapshot,
        .registers = registers,
        .likeness = {.status = status, .flags = GROUP_THREAD | flags},
        .member = {.id = (uint64_t)thread_id},
    });
}

const struct g *gort__snapshot_add_caller(struct snapshot *snapshot,
                                          const struct registers *registers) {
    const struct m *m = gort__current_m();
    const struct g *g = m ? load_relaxed(&m->g) : NULL;
    if (g && g != &m->g0) {
        gort__snapshot_add(snapshot, g, registers);
        return g;
    }
    gort__snapshot_add_thread(snapshot, gort__os_thread_id(), "running", GROUP_FOCUS, registers);
    return NULL;
}

static void add_newg(const struct newg *newg, void *snapshot) {
    struct look look = look_of(snapshot, newg, "runnable, not started");
    read_name(&look.member, newg);
    deliver(&look);
}

static void add_newgs(void *snapshot) {
    gort__world_each_newg(add_newg, snapshot);
}

void gort__snapshot_add_all(struct snapshot *snapshot, const struct g *except) {
    struct stack_cursor cursor = {0};
    for (const struct g *g; (g = gort__g_next_live(&cursor));) {
        if (g != except) {
            gort__snapshot_add(snapshot, g, NULL);
        }
    }
    gort__protection_await(snapshot->protection, add_newgs, snapshot, NEWGS_PATIENCE);
}
