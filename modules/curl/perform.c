/* perform.c: the caller drives its own transfer, and parks on whatever libcurl is waiting for.
 *
 * The goroutine is tied to its thread while it is inside libcurl, so that a callback may park
 * without pulling errno, or OpenSSL's errors, from under the library. */
#define CURL_DISABLE_DEPRECATION /* see look_around() */

#include <string.h>

#include "idle_sessions.h"

/* As often as curl_easy_perform calls the progress function of a transfer that is not moving. */
enum { IDLE_MILLISECONDS = 1000 };

/* CURLMOPT_QUICK_EXIT, for a libcurl that is newer than its headers were. An older one refuses it.
 */
enum { MULTI_QUICK_EXIT = CURLOPTTYPE_LONG + 21 };

struct transfer {
    struct session *session;
    gort_time deadline;
    int running;
    CURLMcode trouble;
};

static void act(struct transfer *transfer, curl_socket_t fd, int events) {
    if (transfer->running && !transfer->trouble) {
        gort_lock_thread();
        transfer->trouble =
            curl_multi_socket_action(transfer->session->multi, fd, events, &transfer->running);
        gort_unlock_thread();
    }
}

/* This is the only call that runs a transfer with neither a socket nor a timer, such as a paused
 * one, and then says what it waits for. It is deprecated for being slow with many transfers. */
static void look_around(struct transfer *transfer) {
    gort_lock_thread();
    transfer->trouble = curl_multi_socket_all(transfer->session->multi, &transfer->running);
    gort_unlock_thread();
}

static int curl_events(int revents) {
    return (revents & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
           (revents & POLLOUT ? CURL_CSELECT_OUT : 0) |
           (revents & (POLLERR | POLLNVAL) ? CURL_CSELECT_ERR : 0);
}

/* Acting changes the list, so each search starts again. */
static void act_on_ready(struct transfer *transfer) {
    const struct session *session = transfer->session;
    for (size_t i = 0; i < session->socket_count;) {
        struct pollfd entry = session->sockets[i];
        session->sockets[i++].revents = 0;
        if (entry.revents) {
            act(transfer, entry.fd, curl_events(entry.revents));
            i = 0;
        }
    }
}

/* Returns 0, or the error that ends the transfer. */
static int wait_and_act(struct transfer *transfer) {
    const struct session *session = transfer->session;
    long timeout = -1;
    curl_multi_timeout(session->multi, &timeout);
    if (timeout == 0) {
        act(transfer, CURL_SOCKET_TIMEOUT, 0);
        return 0;
    }
    bool has_timer = timeout > 0 && timeout <= IDLE_MILLISECONDS;
    gort_time wake = gort_after((has_timer ? timeout : IDLE_MILLISECONDS) * GORT_MILLISECOND);

    int ready = gort_poll(session->sockets, session->socket_count,
                          wake.ns < transfer->deadline.ns ? wake : transfer->deadline);
    if (ready > 0) {
        act_on_ready(transfer);
    } else if (ready != -ETIMEDOUT) {
        return ready;
    } else if (has_timer) {
        act(transfer, CURL_SOCKET_TIMEOUT, 0);
    } else {
        look_around(transfer);
    }
    return 0;
}

static int reason_to_stop(gort_time deadline) {
    return gort_ctx_error(gort_ctx_current()) ? -ECANCELED
           : gort_now().ns >= deadline.ns     ? -ETIMEDOUT
                                              : 0;
}

static int run(struct transfer *transfer) {
    act(transfer, CURL_SOCKET_TIMEOUT, 0);
    while (transfer->running && !transfer->trouble) {
        int error = reason_to_stop(transfer->deadline);
        if (error || (error = wait_and_act(transfer))) {
            return error;
        }
    }
    int left;
    const CURLMsg *message = curl_multi_info_read(transfer->session->multi, &left);
    CURLcode code = message                                    ? message->data.result
                    : transfer->trouble == CURLM_OUT_OF_MEMORY ? CURLE_OUT_OF_MEMORY
                                                               : CURLE_FAILED_INIT;
    /* A callback whose own wait was cancelled can only report that as a failure to libcurl. */
    return code != CURLE_OK && gort_ctx_error(gort_ctx_current()) ? -ECANCELED : (int)code;
}

/* Unless told to exit quickly, libcurl would wait for a look-up of a name to end: here, or
 * since 8.20 when the session is freed. */
static void withdraw(struct session *session, CURL *easy, bool has_failed) {
    if (has_failed) {
        curl_multi_setopt(session->multi, (CURLMoption)MULTI_QUICK_EXIT, 1L);
    }
    gort_lock_thread();
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_multi_remove_handle(session->multi, easy);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 0L);
    gort_unlock_thread();
}

int gort_curl_perform(CURL *easy, gort_time deadline) {
    int result = !easy                            ? -EINVAL
                 : deadline.ns == GORT_NO_WAIT.ns ? -EAGAIN
                                                  : reason_to_stop(deadline);
    if (result) {
        return result;
    }
    struct transfer transfer = {gort__idle_session_take(easy), deadline, .running = 1};
    if (!transfer.session) {
        return CURLE_OUT_OF_MEMORY;
    }
    /* Otherwise libcurl swaps the process's handler of SIGPIPE in and out, which threads garble. */
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    CURLMcode refusal = curl_multi_add_handle(transfer.session->multi, easy);
    if (refusal) {
        result = refusal == CURLM_OUT_OF_MEMORY ? CURLE_OUT_OF_MEMORY : CURLE_FAILED_INIT;
    } else {
        result = run(&transfer);
        withdraw(transfer.session, easy, result != CURLE_OK);
    }
    if (transfer.trouble) {
        gort__session_free(transfer.session);
    } else {
        gort__idle_session_put(easy, transfer.session);
    }
    return result;
}

const char *gort_curl_strerror(int result) {
    return result < 0 ? strerror(-result) : curl_easy_strerror((CURLcode)result);
}
