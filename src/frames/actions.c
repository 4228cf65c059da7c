#include "frames/actions.h"

#include "frames/rules.h"

/* How the tables say that a number is written. */
enum { ULEB = 0x01, UDATA4 = 0x03, SDATA4 = 0x0b, FORMAT = 0x0f };
enum { PCREL = 0x10, INDIRECT = 0x80, OMITTED = 0xff };

enum { LONGEST_CALL = 7 }; /* in bytes */

/* Both unwinders export it, but only one declares it. */
const uint8_t *gort__find_fde(uintptr_t pc, void *bases[3]) __asm__("_Unwind_Find_FDE");

static uintptr_t take_bytes(const uint8_t **next, size_t size) {
    uintptr_t value = 0;
    memcpy(&value, *next, size);
    *next += size;
    return value;
}

static uintptr_t take_number(const uint8_t **next, uint8_t encoding) {
    switch (encoding & FORMAT) {
    case ULEB:
        return gort__leb_unsigned(next);
    case UDATA4:
        return take_bytes(next, 4);
    case SDATA4:
        return (uintptr_t)(int32_t)take_bytes(next, 4);
    default:
        return take_bytes(next, 8);
    }
}

/* Reads a byte that says how an address is written, and then the address. */
static uintptr_t take_address(const uint8_t **next) {
    uint8_t encoding = *(*next)++;
    if (encoding == OMITTED) {
        return 0;
    }
    uintptr_t address = encoding & PCREL ? (uintptr_t)*next : 0;
    address += take_number(next, encoding);
    return encoding & INDIRECT ? *(const uintptr_t *)address : address;
}

uintptr_t gort__frame_personality(struct _Unwind_Context *frame) {
    void *bases[3];
    const uint8_t *next = gort__find_fde(_Unwind_GetIP(frame) - 1, bases);
    if (!next) {
        return 0;
    }
    next += 4;
    const uint8_t *common = next;
    common -= take_number(&next, UDATA4);
    const char *augmentation = (const char *)common + 9;
    if (strncmp(augmentation, "zP", 2) != 0) {
        return 0;
    }
    next = common + 10 + strlen(augmentation);
    for (int i = 0; i < 4; i++) { /* two factors, the return column and the size of what follows */
        gort__leb_unsigned(&next);
    }
    return take_address(&next);
}

struct frame_actions gort__frame_actions(struct _Unwind_Context *frame) {
    const uint8_t *next = _Unwind_GetLanguageSpecificData(frame);
    take_address(&next);      /* where the pads are */
    if (*next++ != OMITTED) { /* where the handlers' types are */
        gort__leb_unsigned(&next);
    }
    uint8_t encoding = *next++;
    uint64_t size = gort__leb_unsigned(&next);

    uintptr_t after_call = _Unwind_GetIP(frame) - _Unwind_GetRegionStart(frame);
    struct frame_actions actions = {0};
    for (const uint8_t *end = next + size; next < end;) {
        uintptr_t from = take_number(&next, encoding);
        uintptr_t to = from + take_number(&next, encoding);
        bool has_pad = take_number(&next, encoding) != 0;
        bool has_handler = gort__leb_unsigned(&next) != 0;
        actions.may_throw |= !has_pad;
        if (from < after_call && after_call <= to) {
            actions.is_listed = true;
            actions.has_pad = has_pad;
            actions.only_cleans = !has_handler;
            actions.is_at_edge = after_call == to || after_call - from <= LONGEST_CALL;
        }
    }
    return actions;
}
