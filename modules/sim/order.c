/* order.c: in the plain order a goroutine goes on until it waits, yields or ends, and then whoever
 * has been a candidate for longest goes. Any other choice is a forced switch. */
#include "order.h"

#include "history.h"

/* Even in the plain order, a loop that polls lets the others in. */
enum { LONGEST_STREAK = 1024 };

static struct {
    struct list queue; /* of the candidates, oldest first */
    struct actor *incumbent;
    uint32_t streak; /* of choices that the incumbent has won */
    struct spot spot;
} order;

void gort__sim_order_begin(void) {
    order = (__typeof__(order)){0};
}

void gort__sim_offer(struct actor *actor, uint64_t place, uintptr_t object) {
    actor->is_offered = true;
    gort__list_append(&order.queue, &actor->link);
    gort__sim_strategy_add(actor, place, object);
}

void gort__sim_offer_again(struct actor *actor, uint64_t place, uintptr_t object) {
    gort__sim_offer(actor, place, object);
    order.incumbent = actor;
}

void gort__sim_offer_last(struct actor *actor, uint64_t place) {
    gort__sim_offer(actor, place, OBJECT_NONE);
    gort__sim_strategy_yield(actor);
}

void gort__sim_withdraw(struct actor *actor) {
    if (actor->is_offered) {
        actor->is_offered = false;
        gort__list_remove(&order.queue, &actor->link);
        gort__sim_strategy_remove(actor);
    }
}

void gort__sim_order_note_turn(struct spot spot) {
    order.spot = spot;
}

/* ---- In a script a goroutine is twice its id, and the alarms are 1, 3, 5 and so on ---- */

static uint64_t name_of(const struct actor *actor) {
    uint64_t name = 1;
    for (const struct link *link = order.queue.first; !actor->goroutine && link != &actor->link;
         link = link->next) {
        name += ((const struct actor *)link)->goroutine ? 0 : 2;
    }
    return actor->goroutine ? 2 * (uint64_t)actor->goroutine : name;
}

static struct actor *find(uint64_t name, struct actor *otherwise) {
    uint64_t alarms = 0;
    for (struct link *link = order.queue.first; name && link; link = link->next) {
        struct actor *actor = (struct actor *)link;
        if (name == (actor->goroutine ? 2 * (uint64_t)actor->goroutine : 2 * alarms++ + 1)) {
            return actor;
        }
    }
    return otherwise;
}

static void describe(char *text, size_t size, const struct actor *actor) {
    gort__format(text, size, actor->goroutine ? "g%u" : "a timer or packet", actor->goroutine);
}

static void note_switch(const struct actor *chosen, const struct actor *plain) {
    gort__sim_chosen(CHOICE_SWITCH, order.spot, name_of(chosen));
    if (gort__sim_is_scripted(CHOICE_SWITCH)) {
        char first[24], second[24];
        describe(first, sizeof first, chosen);
        describe(second, sizeof second, plain);
        gort__sim_history_add("then %s goes ahead of %s", first, second);
    }
}

static struct actor *choose_among_several(bool evenly) {
    bool goes_on = order.incumbent && !evenly && order.streak < LONGEST_STREAK;
    struct actor *plain = goes_on ? order.incumbent : (struct actor *)order.queue.first;
    struct actor *chosen = gort__sim_is_scripted(CHOICE_SWITCH)
                               ? find(gort__sim_choice(CHOICE_SWITCH, order.spot, 0), plain)
                               : gort__sim_strategy_choose(evenly);
    if (chosen != plain && gort__sim_choices_matter()) {
        note_switch(chosen, plain);
    }
    order.spot.at[3]++;
    order.streak = chosen == order.incumbent ? order.streak + 1 : 0;
    return chosen;
}

struct actor *gort__sim_choose(bool evenly) {
    struct actor *chosen = (struct actor *)order.queue.first;
    if (chosen) {
        chosen = chosen->link.next ? choose_among_several(evenly) : chosen;
        gort__sim_withdraw(chosen);
    }
    order.incumbent = NULL;
    return chosen;
}
