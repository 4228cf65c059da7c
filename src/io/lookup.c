/* lookup.c: getaddrinfo cannot be interrupted, so it runs in a goroutine of its own, which callers
 * can walk away from. All who ask the same while it runs share its answer, so a name that gets none
 * takes up one place however often it is tried. Nothing is kept afterwards. */
#include "io/lookup.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "os/fd.h"
#include "sync/launch.h"
#include "sync/mutex.h"

enum {
    /* Each look-up holds a thread and a socket, even once its callers have gone. */
    MAX_LOOKUPS = 128,
    /* Name services expect the stack of a thread, whatever GORT_STACK_SIZE says. */
    LOOKUP_STACK_SIZE = 1 << 20,
};

struct lookup {
    struct endpoint question;
    /* Under the lock. */
    int holders; /* its goroutine and its callers; the last frees it */
    bool ended;
    gort_cond end;
    /* Its goroutine's until it has ended. */
    int error;
    struct candidates found;
};

static gort_mutex lock;
static gort_cond place_freed;
static struct lookup *running[MAX_LOOKUPS];
static int running_count;

/* ---- libc ---- */

static int error_of(int status, int cause) {
    if (status == EAI_SYSTEM && cause != 0 && cause != EAGAIN) {
        return -cause;
    }
    /* libc takes a file or a socket that it cannot open for one that does not know the name. */
    int shortage = cause == EMFILE || cause == ENFILE ? -cause : gort__os_fd_check_room();
    if (shortage) {
        return shortage;
    }
    switch (status) {
    case EAI_SERVICE:
        return -EINVAL;
    case EAI_MEMORY:
        return -ENOMEM;
    case EAI_AGAIN:
    case EAI_FAIL:
    case EAI_SYSTEM:
        return -EREMOTEIO;
    default:
        return -ENXIO;
    }
}

static int ask_libc(const struct endpoint *endpoint, struct candidates *out) {
    struct addrinfo hints = {.ai_family = endpoint->family, .ai_socktype = endpoint->type};
    struct addrinfo *list;
    const char *host = endpoint->host[0] ? endpoint->host : NULL;
    errno = 0;
    int status = getaddrinfo(host, endpoint->service, &hints, &list);
    if (status != 0) {
        return error_of(status, errno);
    }
    for (struct addrinfo *item = list; item && out->count < MAX_CANDIDATES; item = item->ai_next) {
        if (item->ai_addrlen <= sizeof out->addresses[0]) {
            memcpy(&out->addresses[out->count++], item->ai_addr, item->ai_addrlen);
        }
    }
    freeaddrinfo(list);
    return out->count > 0 ? 0 : -ENXIO;
}

/* ---- A look-up's life ---- */

static void release_locked(struct lookup *lookup) {
    GORT_ASSERT(gort__mutex_is_locked(&lock));
    if (--lookup->holders == 0) {
        free(lookup);
    }
}

static void run_lookup(void *arg) {
    struct lookup *lookup = arg;
    gort_syscall_enter();
    lookup->error = ask_libc(&lookup->question, &lookup->found);
    gort_syscall_exit();

    gort_mutex_lock(&lock);
    int place = 0;
    while (running[place] != lookup) {
        place++;
    }
    running[place] = running[--running_count];
    gort_cond_signal(&place_freed);
    lookup->ended = true;
    gort_cond_broadcast(&lookup->end);
    release_locked(lookup);
    gort_mutex_unlock(&lock);
}

static int start_locked(const struct endpoint *question, struct lookup **out) {
    GORT_ASSERT(gort__mutex_is_locked(&lock));
    struct lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup) {
        return -ENOMEM;
    }
    lookup->question = *question;
    lookup->holders = 1;
    gort_attr attr = {.name = "name look-up", .stack_limit = LOOKUP_STACK_SIZE};
    int error = gort__go_for_all(&attr, run_lookup, lookup);
    if (error) {
        free(lookup);
        return error;
    }
    *out = running[running_count++] = lookup;
    return 0;
}

/* ---- Sharing ---- */

/* Ports that are numbers may differ, since each caller can fill in its own. */
static bool has_same_answer(const struct endpoint *a, const struct endpoint *b) {
    return a->family == b->family && a->type == b->type && strcasecmp(a->host, b->host) == 0 &&
           ((a->port >= 0 && b->port >= 0) || strcmp(a->service, b->service) == 0);
}

static int find_or_start_locked(const struct endpoint *question, gort_time deadline,
                                struct lookup **out) {
    GORT_ASSERT(gort__mutex_is_locked(&lock));
    for (;;) {
        for (int i = 0; i < running_count; i++) {
            if (has_same_answer(&running[i]->question, question)) {
                *out = running[i];
                return 0;
            }
        }
        if (running_count < MAX_LOOKUPS) {
            return start_locked(question, out);
        }
        int error = gort_cond_wait(&place_freed, &lock, deadline);
        if (error) {
            return error;
        }
    }
}

static int await_answer_locked(struct lookup *lookup, const struct endpoint *question,
                               gort_time deadline, struct candidates *out) {
    GORT_ASSERT(gort__mutex_is_locked(&lock));
    while (!lookup->ended) {
        int error = gort_cond_wait(&lookup->end, &lock, deadline);
        if (error) {
            return error;
        }
    }
    *out = lookup->found;
    for (int i = 0; i < out->count && question->port != lookup->question.port; i++) {
        out->addresses[i].v4.sin_port = htons((uint16_t)question->port);
    }
    return lookup->error;
}

SIM_REPLACES int gort__look_up(const struct endpoint *endpoint, gort_time deadline,
                               struct candidates *out) {
    if (deadline.ns == GORT_NO_WAIT.ns) {
        return -EAGAIN;
    }
    struct lookup *lookup = NULL;
    gort_mutex_lock(&lock);
    int error = find_or_start_locked(endpoint, deadline, &lookup);
    if (running_count <
        MAX_LOOKUPS) { /* this one may have been woken for a place it did not take */
        gort_cond_signal(&place_freed);
    }
    if (lookup) {
        lookup->holders++;
        error = await_answer_locked(lookup, endpoint, deadline, out);
        release_locked(lookup);
    }
    gort_mutex_unlock(&lock);
    return error;
}
