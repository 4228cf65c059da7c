/* descriptor.h: the record behind a gort_fd.
 *
 * Records are found by the OS descriptor's number, and stay mapped until the runtime stops. So a
 * stale gort_fd or a late event may lock one safely, and is turned away by its id.
 * Invariant: the OS descriptor is closed only when no call is using the record, so no system call
 *            reaches a number that has been reused. */
#ifndef GORT_IO_DESCRIPTOR_H
#define GORT_IO_DESCRIPTOR_H

#include "io/address.h"
#include "sched/goroutine/park.h"

/* It decides which system calls are used. */
enum descriptor_kind {
    KIND_TCP,      /* a TCP socket with gort's options */
    KIND_STREAM,   /* any other stream socket */
    KIND_DATAGRAM, /* a socket that keeps the bounds of messages */
    KIND_PIPE,     /* writing may raise SIGPIPE */
    KIND_DEVICE,   /* anything else that can be polled: a terminal, an eventfd, a pidfd */
    KIND_FILE,     /* it cannot be polled, so calls on it block a thread */
};

/* What is fixed from opening to closing, and so read without the lock. */
struct description {
    int os_fd;
    uint8_t kind;
    bool is_tcp; /* with gort's options or without */
    bool was_adopted;
    bool was_blocking; /* closing makes it so again */
    bool may_block;    /* it is shared, so it was not made non-blocking (adopt.c) */
    bool has_original; /* os_fd is a second opening of `original`, which is closed along with it */
    bool owns_path;    /* closing removes the Unix socket's file, if that is still `inode` */
    int original;
    union {
        union ip_address peer; /* of family AF_UNSPEC if there is none */
        struct {
            dev_t device;
            ino_t inode;
        } path;
    };
};

/* Whether other descriptors may refer to the same open file. */
enum holders {
    HOLDERS_ONLY_GORT,
    HOLDERS_UNKNOWN, /* it was adopted, or the program has asked for its number */
    HOLDERS_DENIED,  /* gort_set_exclusive has ruled them out */
};

enum { DEFAULT_LINGER = -1 };

/* What has happened since the opening. */
struct usage {
    int64_t linger;     /* gort_set_linger's */
    int16_t failure;    /* the error that ended a stream socket, which the kernel gives only once */
    uint8_t directions; /* in which calls have taken turns */
    uint8_t holders;
    bool input_ended, output_ended;
};

enum descriptor_state { DESCRIPTOR_FREE, DESCRIPTOR_OPEN, DESCRIPTOR_CLOSING };

struct descriptor {
    /* Under the lock. Sets of directions are made of GORT_READABLE and GORT_WRITABLE. */
    OWN_CACHE_LINE struct lock lock;
    _Atomic uint32_t edges; /* how many events the poller has delivered */
    gort_fd id;
    uint8_t state;
    uint8_t exhausted;   /* directions known to give EAGAIN until the next event */
    uint8_t turns_taken; /* directions in which some call has the turn */
    bool hung_up;        /* an event has reported an error or the end of the input */
    uint32_t call_count;
    struct list waiters;        /* for an event; each one's word is its directions */
    struct list watches;        /* whether or not the number is a gort_fd's */
    struct list turn_queues[2]; /* for the turn to read, and to write */
    struct g *closer;           /* waits for call_count to reach 0 */
    uint32_t watched_events;    /* at least those that the watches ask for */
    bool is_original;           /* of another record's description */
    bool is_registered;         /* with the poller, as a gort_fd */
    uint16_t watch_serial;      /* of the watches' latest registration; 0 if there is none */
    struct usage usage;

    struct description is;
};

/* A wish to hear of the next event on an OS descriptor, whoever owns it.
 *
 * The poller knows a registration by its file and its number, which an owner may part at any time.
 * So a watch registers afresh, for one event, and never removes that: by then the number may be
 * another file's. What is left behind causes at most one needless wake-up, and goes with its file.
 * A watch on the number of a gort_fd renews that one's registration instead. */
struct watch {
    struct link link;
    _Atomic uint64_t *bell; /* an event sets it to 1, and wakes whoever waits on it (waitq.h) */
    uint32_t events;        /* poll's, which epoll numbers alike */
    uint32_t revents;       /* under the lock: those that rang the bell, or 0 if that is unsure */
    bool listed;            /* likewise */
    struct descriptor *d;   /* NULL unless it has begun */
};

static inline struct list *gort__turn_queue(struct descriptor *d, unsigned direction) {
    return &d->turn_queues[direction == GORT_WRITABLE];
}

static inline bool gort__is_socket(const struct descriptor *d) {
    return d->is.kind <= KIND_DATAGRAM;
}

/* Outside the runtime: takes over is->os_fd, even on failure.
 * `exhausted` names the directions in which it was not ready a moment ago. */
gort_fd gort__descriptor_open(const struct description *is, unsigned exhausted);

/* Outside the runtime: whether closing some gort_fd will close this number. */
bool gort__descriptor_is_owned(int os_fd);

/* Inside the runtime: returns the record, locked, or NULL if fd is not open. */
struct descriptor *gort__descriptor_lock(gort_fd fd);

static inline void gort__descriptor_unlock(struct descriptor *d) {
    gort__unlock(&d->lock, RANK_FD);
}

/* Registers it with the poller, which then reports whatever is ready already. A socket is left
 * until its first wait, since many never have one. Returns 0 or an error. */
int gort__descriptor_register_locked(struct descriptor *d);

/* Inside the runtime, with `bell` and `events` set and the rest zero. An event that is ready
 * already counts. Returns false if the descriptor cannot be watched. */
bool gort__watch_begin(struct watch *watch, int os_fd);
/* Inside the runtime, whether or not it has begun. Afterwards nobody touches it or its bell. */
void gort__watch_end(struct watch *watch, int os_fd);

/* The two halves of closing, both outside the runtime. The first ends every call on fd and frees
 * its record, and returns 0 or -EBADF. The second closes the OS descriptor, which may block. */
struct retired {
    struct description is;
    struct usage usage;
};
int gort__descriptor_retire(enum entry entry, gort_fd fd, struct retired *out);
int gort__description_dispose(const struct description *is);

/* gort_close for a descriptor that nobody else has been told of. It never parks. */
void gort__descriptor_discard(gort_fd fd);

#endif
