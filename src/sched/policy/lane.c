/* lane.c: sorting goroutines by the length of their turns, and by what others need from them. */
#include "sched/policy/lane.h"

static unsigned class_of(int64_t length) {
    unsigned found = 0;
    for (int64_t limit = SHORT_TURN; length >= limit && found < LENGTH_CLASSES - 1; limit *= 4) {
        found++;
    }
    return found;
}

/* A goroutine's class is that of the second longest of its last four turns. Going by the last alone
 * would send a light goroutine behind the heavy ones after a single interrupt. It would also put
 * one whose turns are long and short by turns among the light ones just before each long turn. */
turn_record gort__turns_add(turn_record turns, int64_t length) {
    unsigned history = (unsigned)turns >> HISTORY_SHIFT << CLASS_BITS | (class_of(length) + 1);
    unsigned longest = 0;
    unsigned second = 0;
    for (unsigned i = 0; i < HISTORY_LENGTH; i++) {
        unsigned turn = history >> i * CLASS_BITS & CLASS_MASK;
        second = turn > longest ? longest : turn > second ? turn : second;
        longest = turn > longest ? turn : longest;
    }
    unsigned judged = second > 0 ? second : longest; /* a first turn is all there is to go by */
    return (turn_record)(history << HISTORY_SHIFT | (turns & TURN_BLOCKED) | (judged - 1));
}

static enum lane lane_for(struct arrival arrival) {
    switch (arrival.cause) {
    case CAUSE_LOCK:
        return arrival.has_thread ? LANE_TIED : LANE_OWNER;
    case CAUSE_SLICE:
        return arrival.has_thread ? LANE_PREEMPTED : LANE_LONG;
    default:
        return (arrival.has_thread ? LANE_TIED : (enum lane)arrival.cause) +
               gort__turns_class(arrival.turns);
    }
}

/* Whoever others wait for is not left in the background. */
struct placing gort__place_for(struct arrival arrival) {
    bool is_raised = arrival.priority == PRIORITY_BACKGROUND && arrival.is_awaited;
    return (struct placing){is_raised ? PRIORITY_NORMAL : arrival.priority, lane_for(arrival)};
}
