/* spread.c: what a thief may take from a victim, and how long a spinner goes on looking. */
#include "sched/policy/spread.h"

unsigned gort__stealable_at_once(const struct victim_view *victim) {
    return !victim->is_running ? STEAL_ALL : victim->queued > 1 ? STEAL_LANES : 0;
}

unsigned gort__stealable_after_waiting(const struct victim_view *before,
                                       const struct victim_view *after) {
    if (after->switches == before->switches) {
        return STEAL_ALL;
    }
    return (after->ring_head < before->ring_tail ? STEAL_RING : 0U) |
           (before->queued > 0 ? STEAL_LANES : 0U);
}

/* Another P may keep waking goroutines and running them itself. If the last spinner went idle, each
 * of those wake-ups would wake it again, at the price of a system call. So it naps instead, for
 * longer each time, and still counts as a spinner. */
enum search_step gort__search_step(struct search *search, int64_t now, int spinning) {
    bool has_napped = search->nap > 0;
    if (search->give_up_at == 0) {
        search->give_up_at = now + (has_napped ? SPIN_TIME_AFTER_NAP : SPIN_TIME);
    }
    if (now < search->give_up_at && !(search->saw_work && has_napped)) {
        return SEARCH_SPIN;
    }
    if (!search->saw_work || spinning != 1) {
        return SEARCH_END;
    }
    *search = (struct search){.nap = has_napped ? gort__earlier(2 * search->nap, LONGEST_NAP)
                                                : FIRST_NAP};
    return SEARCH_NAP;
}
