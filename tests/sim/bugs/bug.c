#include "bug.h"

#include <string.h>

struct bug *all_bugs;
bool fixed;

void add_bug(struct bug *bug) {
    struct bug **place = &all_bugs;
    while (*place && strcmp((*place)->name, bug->name) < 0) {
        place = &(*place)->next;
    }
    bug->next = *place;
    *place = bug;
}

const struct bug *find_bug(const char *name) {
    const struct bug *bug = all_bugs;
    while (bug && strcmp(bug->name, name) != 0) {
        bug = bug->next;
    }
    return bug;
}

void run_together(const gort_fn *functions, void *arg) {
    gort_waitgroup all = {0};
    for (; *functions; functions++) {
        EXPECT(gort_waitgroup_go(&all, *functions, arg) == 0);
    }
    gort_waitgroup_wait(&all);
}
