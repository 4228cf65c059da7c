#include "choices.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "debug/dump/output.h"

static const char letters[CHOICE_KINDS + 1] = "cprtsld";

static struct script *followed, *recorded;

static int compare(const void *a, const void *b) {
    const struct choice *left = a, *right = b;
    for (size_t i = 0; i < COUNT_OF(left->spot.at); i++) {
        if (left->spot.at[i] != right->spot.at[i]) {
            return left->spot.at[i] < right->spot.at[i] ? -1 : 1;
        }
    }
    return (int)left->kind - (int)right->kind;
}

void gort__sim_choices_use(struct script *script, struct script *record) {
    followed = script;
    recorded = record;
    if (script) {
        qsort(script->choices, script->count, sizeof *script->choices, compare);
    }
}

const struct script *gort__sim_script(void) {
    return followed;
}

bool gort__sim_is_scripted(enum choice_kind kind) {
    return followed && (followed->kinds >> kind & 1);
}

bool gort__sim_choices_matter(void) {
    return followed || recorded;
}

uint64_t gort__sim_choice(enum choice_kind kind, struct spot spot, uint64_t seeded) {
    if (!gort__sim_is_scripted(kind) ||
        (kind < FAULT_KINDS && spot.at[0] > followed->faults[kind])) {
        return seeded;
    }
    const struct choice *choice = bsearch(&(struct choice){kind, spot, 0}, followed->choices,
                                          followed->count, sizeof *choice, compare);
    return choice ? choice->value : 0;
}

void gort__sim_chosen(enum choice_kind kind, struct spot spot, uint64_t value) {
    if (recorded && value != 0) {
        recorded->tally[kind]++;
        if (recorded->count < MOST_CHOICES) {
            recorded->choices[recorded->count++] = (struct choice){kind, spot, value};
        }
    }
}

uint64_t gort__sim_random_at(enum choice_kind kind, struct spot spot) {
    uint64_t state = gort__sim_mix(gort__sim.root, kind);
    for (size_t i = 0; i < COUNT_OF(spot.at); i++) {
        state = gort__sim_mix(state, spot.at[i]);
    }
    return state;
}

/* ---- Text ---- */

static int kind_of(char letter) {
    const char *found = memchr(letters, letter, CHOICE_KINDS);
    return found ? (int)(found - letters) : -1;
}

static bool parse_choice(struct choice *choice, struct text text) {
    int kind = text.length > 0 ? kind_of(*text.start) : -1;
    if (kind < 0) {
        return false;
    }
    *choice = (struct choice){.kind = (enum choice_kind)kind};
    struct text value = {text.start + 1, text.length - 1};
    struct text spot = gort__text_split(&value, '-');
    for (size_t i = 0; spot.length > 0; i++) {
        uint64_t number;
        if (i == COUNT_OF(choice->spot.at) ||
            !gort__parse_count(gort__text_split(&spot, '.'), &number) || number > UINT32_MAX) {
            return false;
        }
        choice->spot.at[i] = (uint32_t)number;
    }
    return gort__parse_count(value, &choice->value);
}

static bool take_number(struct text *text, uint64_t *number) {
    size_t length = 0;
    while (length < text->length && isdigit((unsigned char)text->start[length])) {
        length++;
    }
    struct text digits = {text->start, length};
    *text = (struct text){text->start + length, text->length - length};
    return gort__parse_count(digits, number);
}

bool gort__sim_script_parse(struct script *script, struct text text) {
    script->kinds = 0;
    script->count = 0;
    struct text kinds = gort__text_split(&text, ':');
    if (!take_number(&kinds, &script->search)) {
        return false;
    }
    while (kinds.length > 0) {
        int kind = kind_of(*kinds.start);
        kinds = (struct text){kinds.start + 1, kinds.length - 1};
        if (kind < 0 || (kind < FAULT_KINDS && !take_number(&kinds, &script->faults[kind]))) {
            return false;
        }
        script->kinds |= 1U << kind;
    }
    while (text.length > 0) {
        if (script->count == MOST_CHOICES ||
            !parse_choice(&script->choices[script->count++], gort__text_split(&text, ','))) {
            return false;
        }
    }
    return true;
}

void gort__sim_script_print(const struct script *script, struct output *out) {
    gort__print(out, "%lu", gort__sim.search_number);
    for (int kind = 0; kind < CHOICE_KINDS; kind++) {
        if (!(script->kinds >> kind & 1)) {
            continue;
        }
        if (kind >= FAULT_KINDS) {
            gort__print(out, "%c", letters[kind]);
        } else if (script->faults[kind] > 0) {
            gort__print(out, "%c%lu", letters[kind], script->faults[kind]);
        }
    }
    for (size_t i = 0; i < script->count; i++) {
        const struct choice *choice = &script->choices[i];
        size_t length = COUNT_OF(choice->spot.at);
        while (length > 1 && choice->spot.at[length - 1] == 0) {
            length--;
        }
        gort__print(out, "%c", i == 0 ? ':' : ',');
        for (size_t j = 0; j < length; j++) {
            gort__print(out, "%c%u", j == 0 ? letters[choice->kind] : '.', choice->spot.at[j]);
        }
        gort__print(out, "-%lu", choice->value);
    }
}
