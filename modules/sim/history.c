#include "history.h"

enum { FIRST_KEPT = 32, LAST_KEPT = 128 };

static struct event events[FIRST_KEPT + LAST_KEPT];
static uint64_t count;

static struct event *place_of(uint64_t number) {
    return &events[number < FIRST_KEPT ? number : FIRST_KEPT + number % LAST_KEPT];
}

void gort__sim_history_begin(void) {
    count = 0;
}

void gort__sim_history_add_at(uint64_t index, const char *format, ...) {
    const struct step *step = gort__sim_step_at(&gort__sim_steps, index);
    struct event *event = place_of(count++);
    event->index = index;
    event->step = step ? *step : (struct step){.time = gort__sim.now, .what = ""};
    va_list arguments;
    va_start(arguments, format);
    gort__vformat(event->text, sizeof event->text, format, arguments);
    va_end(arguments);
}

uint64_t gort__sim_history_count(void) {
    return count;
}

const struct event *gort__sim_history_at(uint64_t number) {
    return number < FIRST_KEPT || count - number <= LAST_KEPT ? place_of(number) : NULL;
}

struct seconds gort__sim_seconds(int64_t duration) {
    char fraction[16];
    gort__format(fraction, sizeof fraction, "%ld",
                 SECOND / MICROSECOND + duration % SECOND / MICROSECOND);
    struct seconds seconds;
    gort__format(seconds.text, sizeof seconds.text, "%ld.%s", duration / SECOND, fraction + 1);
    return seconds;
}
