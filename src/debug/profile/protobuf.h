/* protobuf.h: encoding protocol buffers, as far as pprof's format needs. */
#ifndef GORT_DEBUG_PROFILE_PROTOBUF_H
#define GORT_DEBUG_PROFILE_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

/* The caller knows that it will fit. */
struct message {
    size_t size;
    uint8_t bytes[8 << 10];
};

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

static inline void gort__put_varint(struct message *message, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        message->bytes[message->size++] = (uint8_t)(value | 0x80);
    }
    message->bytes[message->size++] = (uint8_t)value;
}

static inline void gort__put_number(struct message *message, unsigned field, uint64_t value) {
    gort__put_varint(message, field << 3 | WIRE_NUMBER);
    gort__put_varint(message, value);
}

/* A message of under 128 bytes within another. What is put between these two is its content. */
static inline size_t gort__put_begin(struct message *message, unsigned field) {
    gort__put_varint(message, field << 3 | WIRE_BYTES);
    return ++message->size;
}

static inline void gort__put_end(struct message *message, size_t start) {
    message->bytes[start - 1] = (uint8_t)(message->size - start);
}

#endif
