/* recipient.c: finds the caller beneath libc, and judges it by what its object imports. */
#include "sched/goroutine/recipient.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "base/race.h"
#include "frames/walk.h"
#include "os/imports.h"
#include "sched/keep/stateful.h"

static const char *const aborts[] = {"abort", NULL};
static const char *const exits[] = {
    "__assert", "exit", "_exit", "_Exit", "err", "verr", "_ZSt9terminate", "g_assert", NULL,
};
static const char *const wakes_a_loop[] = {"eventfd", NULL};
static const char *const libc_names[] = {"libc.", NULL};

/* glibc's function for a system call takes up to WRAPPER_FRAMES. */
enum { WRAPPER_FRAMES = 4, MOST_FRAMES = 32 };

/* ---- stdio ---- */

#ifdef __GLIBC__

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WEAK_IMPORT void _IO_file_write(void);

static bool is_stdio_writing(const struct arch_call *call, struct walk walk) {
    (void)call;
    for (int i = 0; i <= WRAPPER_FRAMES && gort__walk_step(&walk) == WALK_TO_CALLER; i++) {
        if (walk.rules.function == (uintptr_t)_IO_file_write) {
            return true;
        }
    }
    return false;
}

#else

/* musl has no tables to walk by. It writes its buffer and the new bytes together. */
static bool is_stdio_writing(const struct arch_call *call, struct walk walk) {
    (void)walk;
    return call->number == SYS_writev && (int)call->arguments[2] <= 2;
}

#endif

/* ---- Anything else ---- */

static bool is_program(const struct os_image *image) {
    return gort__os_image_holds(image, getauxval(AT_ENTRY));
}

/* A program that contains libc imports nothing, and may contain anything. */
static enum recipient_kind kind_of(const struct os_image *image) {
    bool may_abort = gort__os_image_imports(image, aborts);
    bool has_loop = may_abort && gort__os_image_imports(image, wakes_a_loop);
    if (is_program(image) || gort__object_kind_of(image) == OBJECT_USES_GORT) {
        bool is_static = is_program(image) && !gort__os_image_names(image, DT_NEEDED, libc_names);
        return has_loop || is_static ? RECIPIENT_OWN_LOOP : RECIPIENT_TOLERANT;
    }
    if (has_loop) {
        return RECIPIENT_LOOP;
    }
    return may_abort || gort__os_image_imports(image, exits) ? RECIPIENT_CLIENT
                                                             : RECIPIENT_TOLERANT;
}

/* Returns how many frames it has left. Of a shared libc without tables, it leaves none. */
static int leave_libc(struct walk *walk, const struct os_image *libc) {
    int frames = 0;
    while (frames < MOST_FRAMES && !is_program(libc) &&
           gort__os_image_holds(libc, walk->registers.pc) &&
           gort__walk_step(walk) == WALK_TO_CALLER) {
        frames++;
    }
    return frames;
}

struct recipient gort__recipient_of(const struct arch_call *call, const ucontext_t *context) {
    struct walk walk = {.registers = gort__arch_registers_of_context(context)};
    walk.registers.pc = call->pc - 1;
    if (is_stdio_writing(call, walk)) {
        return (struct recipient){RECIPIENT_STDIO, "stdio"};
    }
    struct os_image libc = {0};
    gort__os_image_at((uintptr_t)labs, &libc); /* which no allocator or sanitizer replaces */
    int frames = leave_libc(&walk, &libc);
    struct os_image image;
    bool is_known = gort__os_image_at(walk.registers.pc, &image);
    /* A sanitizer, or a library that was preloaded, only passes the result on. */
    if (is_known && frames > 0 && gort__os_image_holds(&image, (uintptr_t)poll) &&
        gort__walk_step(&walk) == WALK_TO_CALLER) {
        is_known = gort__os_image_at(walk.registers.pc, &image);
    }
    if (!is_known) {
        return (struct recipient){RECIPIENT_LOOP, "code of unknown origin"};
    }
    return (struct recipient){kind_of(&image), image.path};
}
