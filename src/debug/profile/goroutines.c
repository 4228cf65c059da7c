/* goroutines.c: the goroutine profile, which is a dump in pprof's format. */
#include "debug/dump/dump.h"
#include "debug/profile/kind.h"
#include "sync/labels.h"

static struct tally tally;

/* To one significant figure, so that goroutines that have waited alike share a sample. */
static int64_t rounded(int64_t waited) {
    int64_t unit = 10 * MILLISECOND;
    while (waited / unit >= 10) {
        unit *= 10;
    }
    return waited / unit * unit;
}

static void add_goroutine(const struct g *g, const struct likeness *likeness,
                          const struct member *member, const uintptr_t *pcs) {
    if (likeness->flags & GROUP_THREAD) {
        return;
    }
    int64_t waited = member->waited > 0 ? member->waited : 0;
    struct sample sample = {{.function = likeness->function,
                             .spawn_pc = likeness->spawn_pc,
                             .state = likeness->status,
                             .waited = rounded(waited),
                             .depth = likeness->elided ? BACKTRACE_END : likeness->frame_count},
                            .pcs = pcs};
    gort__sample_label(&sample, member->name, g ? gort__labels_of(g) : NULL);
    gort__tally_add(&tally, &sample, 1, waited);
}

static int stop(void) {
    return gort__dump_visit(add_goroutine);
}

const struct profile_kind gort__goroutine_profile = {
    .name = "goroutine",
    .count_title = "goroutine",
    .time_title = "wait",
    .shows_count = true,
    .tally = &tally,
    .stop = stop,
};
