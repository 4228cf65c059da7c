/* look.c: a walk of the caller's stack that remembers the shape of each frame.
 *
 * A return address determines how its frame is left: where the caller's stack pointer, frame
 * pointer and return address are. That and the kind of its object fit in one word, so the
 * unwinder is needed once for each place in the program, however many chains of calls lead through
 * it. A cache of whole chains would miss at every park of a goroutine that walks a tree.
 *
 * Where the stack cannot be followed there may be a library beyond, so the thread is kept. The
 * exception is code that uses gort and was built without unwind tables, since all of its goroutines
 * would then keep theirs. Its frame pointers are followed for as long as they make sense. */
#include "sched/keep/look.h"

#include "frames/walk.h"
#include "sched/keep/known_safe.h"
#include "sched/keep/stateful.h"
#include "sched/keep/word_cache.h"

enum { WORD = sizeof(uintptr_t), OFFSET_BITS = 19 };

struct frame {
    uintptr_t address; /* the return address that leads into it */
    uintptr_t sp, fp;
};

enum shape_kind {
    SHAPE_FROM_SP = 1,
    SHAPE_FROM_FP,
    SHAPE_IRREGULAR, /* realigned or huge: only the unwinder can leave it */
    SHAPE_UNDESCRIBED,
    SHAPE_OUTERMOST,
};

union shape {
    uint64_t word;
    struct {
        uint64_t kind : 3, object_kind : 2, saves_fp : 1;
        /* In words, from the register that `kind` names. */
        uint64_t size : OFFSET_BITS, address_at : OFFSET_BITS, fp_at : OFFSET_BITS;
    };
};

struct look {
    const struct g *self;
    struct frame frame;
    uintptr_t stack_top;   /* of the segment that the frame is on */
    struct os_image image; /* the last that was needed */
    struct finding finding;
};

static bool find_image(struct look *look) {
    uintptr_t call = look->frame.address - 1;
    return gort__os_image_holds(&look->image, call) || gort__os_image_at(call, &look->image);
}

static bool find_segment(struct look *look) {
    const struct stack *stack = gort__segment_holding(look->self, (const void *)look->frame.sp);
    look->stack_top = stack ? (uintptr_t)stack->top : 0;
    return stack != NULL;
}

static bool is_on_stack(const struct look *look, uintptr_t address) {
    return address >= look->frame.sp && address < look->stack_top && address % WORD == 0;
}

/* ---- With the unwinder ---- */

static struct walk walk_from(const struct look *look) {
    struct walk walk = {.registers.pc = look->frame.address - 1,
                        .start = look->frame.sp,
                        .size = look->stack_top - look->frame.sp};
    walk.registers.general[ARCH_SP] = look->frame.sp;
    walk.registers.general[ARCH_FP] = look->frame.fp;
    return walk;
}

static struct frame frame_of(const struct walk *walk) {
    const struct registers *registers = &walk->registers;
    return (struct frame){registers->pc + 1, registers->general[ARCH_SP],
                          registers->general[ARCH_FP]};
}

static bool fits(int64_t offset) {
    return offset >= 0 && offset % WORD == 0 && offset / WORD < 1 << OFFSET_BITS;
}

static uint64_t in_words(int64_t offset) {
    return (uint64_t)offset / WORD;
}

static union shape shape_from(const struct frame_rules *rules) {
    enum { MASK = (1 << OFFSET_BITS) - 1 };
    struct rule cfa = rules->row.saved[COLUMN_CFA];
    struct rule address = rules->row.saved[rules->return_column];
    struct rule fp = rules->row.saved[ARCH_FP];
    int64_t size = cfa.operand;
    bool saves_fp = fp.kind == RULE_AT_OFFSET && fits(size + fp.operand);
    if (cfa.kind != RULE_REGISTER || (cfa.column != ARCH_SP && cfa.column != ARCH_FP) ||
        !fits(size) || address.kind != RULE_AT_OFFSET || !fits(size + address.operand) ||
        (!saves_fp && fp.kind != RULE_SAME)) {
        return (union shape){.kind = SHAPE_IRREGULAR};
    }
    return (union shape){.kind = cfa.column == ARCH_SP ? SHAPE_FROM_SP : SHAPE_FROM_FP,
                         .saves_fp = saves_fp,
                         .size = in_words(size) & MASK,
                         .address_at = in_words(size + address.operand) & MASK,
                         .fp_at = in_words(size + fp.operand) & MASK};
}

/* The rules need not say, so this sees whether the frame pointer leads where the unwinder went. */
static bool has_record(const struct look *look, struct frame caller) {
    const struct frame_record *record = (const struct frame_record *)look->frame.fp;
    return is_on_stack(look, look->frame.fp) && is_on_stack(look, look->frame.fp + WORD) &&
           (uintptr_t)record->caller == caller.fp &&
           gort__arch_unsigned(record->return_address) == caller.address;
}

static void make_known_safe(const struct look *look, union shape shape, struct frame caller) {
    uintptr_t address = look->frame.address;
    bool ends_with_address = shape.address_at + 1U == shape.size;
    if (gort__arch_is_beginning(caller.address)) {
        gort__known_safe_add_outermost(address);
    } else if (!ARCH_CALL_PUSHES_ADDRESS || (shape.kind == SHAPE_FROM_FP && ends_with_address)) {
        if (has_record(look, caller)) {
            gort__known_safe_add(address, (struct frame_extent){0});
        }
    } else if (shape.kind == SHAPE_FROM_SP && ends_with_address) {
        size_t fp_below = shape.saves_fp ? (size_t)shape.address_at - shape.fp_at : 0;
        gort__known_safe_add(address, (struct frame_extent){shape.size, fp_below});
    }
}

/* Not inlined, since only a frame that is new should cost the unwinder's stack. */
static NOINLINE union shape learn(const struct look *look) {
    struct walk walk = walk_from(look);
    enum walk_step step = gort__walk_step(&walk);
    union shape shape = step == WALK_OUTERMOST  ? (union shape){.kind = SHAPE_OUTERMOST}
                        : step == WALK_NO_RULES ? (union shape){.kind = SHAPE_UNDESCRIBED}
                                                : shape_from(&walk.rules);
    shape.object_kind = gort__object_kind_of(&look->image) & 3U;
    if (step == WALK_TO_CALLER && shape.object_kind != OBJECT_STATEFUL && look->image.stamp == 0) {
        make_known_safe(look, shape, frame_of(&walk));
    }
    gort__word_cache_put(look->frame.address ^ look->image.stamp, shape.word);
    return shape;
}

static NOINLINE bool leave_irregular(struct look *look) {
    struct walk walk = walk_from(look);
    if (gort__walk_step(&walk) != WALK_TO_CALLER) {
        return false;
    }
    look->frame = frame_of(&walk);
    return find_segment(look);
}

/* ---- From memory ---- */

/* Its word is 0 if the frame's code is in no object. */
static union shape shape_of(struct look *look) {
    uintptr_t address = look->frame.address;
    uint64_t stamp = gort__os_image_holds(&look->image, address - 1) ? look->image.stamp : 0;
    union shape shape = {gort__word_cache_get(address ^ stamp)};
    if (unlikely(shape.word == 0) && find_image(look)) {
        shape.word = gort__word_cache_get(address ^ look->image.stamp);
        shape = shape.word != 0 ? shape : learn(look);
    }
    return shape;
}

/* Returns false if the caller's frame cannot be found. */
static bool leave(struct look *look, union shape shape) {
    if (unlikely(shape.kind == SHAPE_IRREGULAR)) {
        return leave_irregular(look);
    }
    if (unlikely(shape.kind == SHAPE_UNDESCRIBED)) {
        shape = (union shape){.kind = SHAPE_FROM_FP, .saves_fp = 1, .size = 2, .address_at = 1};
    }
    struct frame *frame = &look->frame;
    uintptr_t base = shape.kind == SHAPE_FROM_SP ? frame->sp : frame->fp;
    uintptr_t address_at = base + (uintptr_t)shape.address_at * WORD;
    uintptr_t fp_at = shape.saves_fp ? base + (uintptr_t)shape.fp_at * WORD : address_at;
    if (unlikely(!is_on_stack(look, address_at) || !is_on_stack(look, fp_at))) {
        frame->sp = base; /* gort_grow_stack's frame leads to another segment */
        if (!find_segment(look) || !is_on_stack(look, address_at) || !is_on_stack(look, fp_at)) {
            return false;
        }
    }
    frame->address = gort__arch_unsigned(*(const uintptr_t *)address_at);
    frame->fp = shape.saves_fp ? *(const uintptr_t *)fp_at : frame->fp;
    frame->sp = base + (uintptr_t)shape.size * WORD;
    return true;
}

/* A caller that lies lower on the same stack has switched to one of its own arrays. */
static bool leave_upwards(struct look *look, union shape shape) {
    uintptr_t sp = look->frame.sp;
    uintptr_t top = look->stack_top;
    return leave(look, shape) && (look->frame.sp > sp || look->stack_top != top);
}

static bool is_excused(struct look *look) {
    return find_image(look) && gort__migration_is_allowed(&look->image);
}

static enum keep_cause follow(struct look *look) {
    bool has_guessed = false;
    for (size_t depth = 0; depth < MOST_FRAMES_FOLLOWED; depth++) {
        if (gort__arch_is_beginning(look->frame.address)) {
            look->finding.is_complete = !has_guessed;
            return KEEP_NOT;
        }
        look->finding.address = look->frame.address;
        union shape shape = shape_of(look);
        if (shape.word == 0) {
            return has_guessed ? KEEP_NOT : KEEP_FOR_UNKNOWN_CODE;
        }
        if (shape.object_kind == OBJECT_STATEFUL && !is_excused(look)) {
            return KEEP_FOR_OBJECT;
        }
        if (shape.kind == SHAPE_UNDESCRIBED) {
            if (shape.object_kind != OBJECT_USES_GORT && !is_excused(look)) {
                return KEEP_FOR_OBJECT;
            }
            has_guessed = true;
        }
        if (shape.kind == SHAPE_OUTERMOST || !leave_upwards(look, shape)) {
            return has_guessed || is_excused(look) ? KEEP_NOT : KEEP_FOR_OBJECT;
        }
    }
    return KEEP_FOR_DEPTH;
}

static void look_from(struct switch_frame *innermost, void *arg) {
    struct look *look = arg;
    struct registers registers =
        gort__arch_registers_of_frame(innermost, (uintptr_t)(innermost + 1));
    look->frame =
        (struct frame){registers.pc + 1, registers.general[ARCH_SP], registers.general[ARCH_FP]};
    look->finding.cause = find_segment(look) ? follow(look) : KEEP_FOR_FOREIGN_STACK;
}

struct finding gort__look_beneath(const struct g *self) {
    struct look look; /* clearing all of it would take as long as following three frames */
    look.self = self;
    look.image.start = look.image.end = 0;
    look.finding = (struct finding){0};
    gort__arch_capture(look_from, &look);
    return look.finding;
}
