/* hook.h: what a context that ends does with its hooks. All of it runs inside the runtime. */
#ifndef GORT_SYNC_HOOK_H
#define GORT_SYNC_HOOK_H

#include "sched/state/g.h"

/* Under a branch's lock: moves its hooks to `due`. Each is now certain to run, and is not freed
 * until it has, so the list may be used without any lock. */
void gort__hooks_commit_locked(struct list *hooks, struct list *due);

/* Starts as many as memory allows, and leaves the rest. Returns when to try again, or NEVER. */
int64_t gort__hooks_try_start(struct g *self, struct list *due);

/* With no lock held: starts them all, now or from timers of their own. */
void gort__hooks_start(struct g *self, struct list *due);

/* Under gort-sim there are several hosts. These name the caller's, and move the caller to one that
 * was named, unless it has crashed since. */
uint64_t gort__hook_home(void);
bool gort__hook_go_home(uint64_t home);

#endif
