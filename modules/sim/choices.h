/* choices.h: the choices that make a run hard to follow, and scripts of them.
 *
 * Each kind has a plain outcome, whose value is 0: no fault, no stall, no loss, the least delay,
 * and the plain order of order.c. A script takes over some kinds from the seed, and lists their
 * choices that are not plain. A choice is named by where it is made, and not by how many came
 * before, so that leaving one out moves few of the others.
 *
 * As text, "1p9sd:p4-1,s2.7-4" is for the process's first search. It takes over the first nine
 * partitions, the switches and the delays, and lists two choices. */
#ifndef GORT_SIM_CHOICES_H
#define GORT_SIM_CHOICES_H

#include "sim.h"

#include "base/parse.h"

enum choice_kind {
    /* Whether the test's nth fault of the kind takes place. */
    CHOICE_CRASH,
    CHOICE_PARTITION,
    CHOICE_RESET,
    /* At a goroutine's spot. */
    CHOICE_STALL,
    CHOICE_SWITCH,
    /* For the nth packet from one host to another. */
    CHOICE_LOSS,
    CHOICE_DELAY,
    CHOICE_KINDS,
};

#define FAULT_KINDS CHOICE_STALL

enum { ALL_KINDS = (1 << CHOICE_KINDS) - 1, MOST_CHOICES = 1 << 18 };

struct spot {
    uint32_t at[4];
};

struct choice {
    enum choice_kind kind;
    struct spot spot;
    uint64_t value;
};

struct script {
    uint64_t search;              /* which call of gort_sim_run it is for, from 1 */
    uint64_t faults[FAULT_KINDS]; /* any after this many take place, as when a test cleans up */
    unsigned kinds;               /* a bit for each that it takes over */
    size_t tally[CHOICE_KINDS];   /* in a record: how many were made, whether or not they fitted */
    size_t count;
    struct choice choices[MOST_CHOICES];
};

/* Later runs follow `script`, which is sorted here, and write what they choose in `record`.
 * Either may be NULL. */
void gort__sim_choices_use(struct script *script, struct script *record);
/* Returns the script, or NULL. */
const struct script *gort__sim_script(void);

bool gort__sim_is_scripted(enum choice_kind kind);
/* Whether anybody wants to hear of the choices that are made. */
bool gort__sim_choices_matter(void);
/* Returns the script's value, or `seeded` if it has not taken this kind over. */
uint64_t gort__sim_choice(enum choice_kind kind, struct spot spot, uint64_t seeded);
/* Records the value that took effect. */
void gort__sim_chosen(enum choice_kind kind, struct spot spot, uint64_t value);

/* A generator that depends on nothing but the seed and these two. */
uint64_t gort__sim_random_at(enum choice_kind kind, struct spot spot);

bool gort__sim_script_parse(struct script *script, struct text text);
struct output;
void gort__sim_script_print(const struct script *script, struct output *out);

#endif
