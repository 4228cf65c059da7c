/* share.c: charging a span's time to its lane and priority, and choosing the next of each. */
#include "sched/policy/share.h"

/* The lanes whose turns may be too short to read the clock after each. */
#define LANES_OF_SHORT_TURNS \
    (LANE_BIT(LANE_EVENT) | LANE_BIT(LANE_WOKEN) | LANE_BIT(LANE_YIELDED) | LANES_STARTING)
/* Those whose turns take 512 us or more: the last two classes of each cause. */
#define LANES_OF_LONG_TURNS                                                  \
    ((LANE_BIT(LANE_EVENT) | LANE_BIT(LANE_WOKEN) | LANE_BIT(LANE_YIELDED) | \
      LANE_BIT(LANE_TIED)) *                                                 \
         (3U << (LENGTH_CLASSES - 2)) |                                      \
     LANES_PAST_SLICE)
/* Those that a running goroutine adds to. */
#define LANES_OF_SUCCESSORS (LANE_BIT(LANE_WOKEN) | LANE_BIT(LANE_YIELDED) | LANE_BIT(LANE_NEW))

/* ---- Charging ---- */

/* Reading the clock would double the cost of a switch. So a span is a number of turns, which is
 * chosen to last about TICK_PERIOD. If turns suddenly grow long, the monitor ends the span. */
static void fit_spacing(uint16_t *spacing, uint64_t turns, int64_t length) {
    int64_t fitting = (int64_t)turns * TICK_PERIOD / (length + 1);
    int64_t most = gort__earlier(2 * (int64_t)*spacing + 1, MOST_SWITCHES_APART);
    *spacing = (uint16_t)gort__earlier(fitting, most);
}

/* A new goroutine that is stopped in place occupies a thread until it ends. The more of those there
 * are, the more its lane pays, so that long jobs tend to finish before more of them start. */
static int64_t price_of_a_thread(const struct span *span, int64_t slice) {
    return LANE_BIT(span->place.lane) & LANES_STARTING
               ? gort__earlier(span->preempted / THREADS_FOR_A_SLICE, DEAREST_START) * slice
               : 0;
}

static void pay_between_priorities(struct time_share shares[PRIORITY_COUNT], enum priority ran,
                                   const struct demand *demand, int64_t charge) {
    shares[ran].earned = (shares[ran].earned > 0 ? shares[ran].earned : 0) - charge;
    if (ran > PRIORITY_NORMAL && demand->lanes[PRIORITY_NORMAL]) {
        shares[PRIORITY_NORMAL].earned += charge / URGENT_SHARE;
    }
    if (ran > PRIORITY_BACKGROUND && demand->lanes[PRIORITY_BACKGROUND]) {
        shares[PRIORITY_BACKGROUND].earned += charge / NORMAL_SHARE;
    }
}

/* Newest first walks a tree on a few warm stacks, but would starve whatever lies beneath while
 * spawning goes on. So it lasts only so long. And since the backlog then holds the roots of large
 * subtrees, it opens only one of them at a time. */
static bool newest_first_ends(struct time_share *share, enum lane ran, bool has_new,
                              int64_t charge) {
    share->newest_first += ran == LANE_NEW ? charge : 0;
    share->in_branch |= ran == LANE_BACKLOG;
    bool ends = share->newest_first >= NEWEST_FIRST_TIME;
    if (ends || !has_new) {
        share->newest_first = 0;
        share->in_branch = false;
    }
    return ends && has_new;
}

bool gort__share_charge(struct time_share shares[PRIORITY_COUNT], const struct span *span,
                        const struct demand *demand, int64_t slice) {
    enum priority priority = span->place.priority;
    enum lane lane = span->place.lane;
    struct time_share *share = &shares[priority];
    /* A span may be closed at a time that the monitor read before it was opened. */
    int64_t length = span->length > 0 ? span->length : 0;
    /* No turn takes two slices, unless the process was stopped or nobody was waiting. */
    int64_t charge = gort__earlier(length, 2 * slice);
    enum lane payer = lane == LANE_NEW && share->in_branch ? LANE_BACKLOG : lane;
    share->used[payer] += charge + price_of_a_thread(span, slice);
    pay_between_priorities(shares, priority, demand, charge);
    fit_spacing(&share->spacing[lane], span->turns, length);
    return newest_first_ends(share, lane, demand->lanes[priority] & LANE_BIT(LANE_NEW), charge);
}

/* ---- Choosing ---- */

static enum priority choose_priority(const struct time_share shares[PRIORITY_COUNT],
                                     const struct demand *demand) {
    enum priority chosen = PRIORITY_COUNT;
    for (enum priority priority = PRIORITY_COUNT; priority-- > 0;) {
        if (demand->lanes[priority] &&
            (chosen == PRIORITY_COUNT || shares[priority].earned >= PRIORITY_CREDIT)) {
            chosen = priority;
        }
    }
    return chosen;
}

/* A lane that has been empty would have used far less than the busy ones, and could keep the P
 * until it had caught up. So its account is first raised to within LANE_CREDIT of theirs. */
static enum lane least_used(struct time_share *share, uint32_t candidates) {
    int64_t lowest = share->least - LANE_CREDIT;
    enum lane chosen = gort__first_lane(candidates);
    FOR_EACH_LANE(lane, candidates) {
        share->used[lane] = share->used[lane] > lowest ? share->used[lane] : lowest;
        chosen = share->used[lane] < share->used[chosen] ? lane : chosen;
    }
    share->least = share->used[chosen] > share->least ? share->used[chosen] : share->least;
    return chosen;
}

/* Unless that would leave nothing. */
static uint32_t without(uint32_t set, uint32_t unwanted) {
    return set & ~unwanted ? set & ~unwanted : set;
}

struct grant gort__share_grant(struct time_share shares[PRIORITY_COUNT],
                               const struct demand *demand, uint32_t passed) {
    enum priority priority = choose_priority(shares, demand);
    if (priority == PRIORITY_COUNT) {
        return (struct grant){.place = {PRIORITY_NORMAL, LANE_NONE}};
    }
    struct time_share *share = &shares[priority];
    uint32_t busy = demand->lanes[priority];
    /* A branch runs in the backlog's place and time. If LANE_NEW paid, the next branch would go
     * ahead of whatever was spawned in between, which would end up in the backlog. */
    bool has_branch = share->in_branch && (busy & LANE_BIT(LANE_NEW));
    uint32_t candidates = has_branch ? (busy & ~LANE_BIT(LANE_NEW)) | LANE_BIT(LANE_BACKLOG) : busy;
    enum lane chosen = least_used(share, without(candidates, passed));
    enum lane lane = has_branch && chosen == LANE_BACKLOG ? LANE_NEW : chosen;

    struct grant grant = {.place = {priority, lane}, .open = LANE_BIT(lane), .turns = 1};
    if (LANE_BIT(lane) & LANES_OF_SHORT_TURNS) {
        grant.turns += share->spacing[lane];
        /* With no other lane to be fair to, it does not matter whose time its successors use. */
        grant.open |= candidates == LANE_BIT(chosen) ? LANES_OF_SUCCESSORS : 0;
        grant.open |= lane == LANE_BACKLOG ? LANE_BIT(LANE_NEW) : 0; /* its branch comes first */
    }
    for (enum priority higher = priority + 1; higher < PRIORITY_COUNT; higher++) {
        grant.higher_priority_waits |= demand->lanes[higher] != 0;
    }
    return grant;
}

/* After a long turn the other lanes have waited enough, and a chain that began in the ring has only
 * its own kind to wait for there. */
bool gort__share_extends(struct placing ended, bool was_extension, const struct demand *demand) {
    uint32_t excluded = LANES_OF_LONG_TURNS | LANE_BIT(LANE_WOKEN) | LANE_BIT(LANE_NONE);
    return !was_extension && ended.priority == PRIORITY_NORMAL &&
           !(LANE_BIT(ended.lane) & excluded) &&
           (demand->lanes[PRIORITY_NORMAL] & LANE_BIT(LANE_WOKEN)) &&
           !demand->lanes[PRIORITY_URGENT];
}

struct grant gort__share_extension(const struct time_share shares[PRIORITY_COUNT],
                                   struct placing ended) {
    return (struct grant){.place = ended,
                          .turns = 1U + shares[ended.priority].spacing[ended.lane],
                          .is_extension = true};
}
