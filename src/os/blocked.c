/* blocked.c: the kernel says what a blocked thread is doing in /proc/self/task/ID/syscall. That is
 * closed to a process that is not dumpable, which has only the registers in a signal handler.
 *
 * A signal that finds a call waiting leaves it in one of three states, which those tell apart. If
 * the call has a result, such as the bytes moved so far, that stands. If it has returned EINTR, or
 * has been wound back to start again, it has done nothing, and may be given another result. */
#include "os/blocked.h"

#include <sys/socket.h>

#include "os/call.h"
#include "os/tasks.h"
#include "os/waits.h"

enum { PAGE_AT_LEAST = 4096 };

/* ---- From another thread ---- */

/* An emulator's calls are its own. So a thread that asks about itself must be told of the read by
 * which it asks. */
static bool kernel_tells_the_truth(void) {
    static bool is_proved;
    struct os_task_call call;
    is_proved = is_proved ||
                (gort__os_task_call(gort__os_thread_id(), &call) == 0 && call.number == SYS_read &&
                 (uintptr_t)__builtin_frame_address(0) - call.sp < PAGE_AT_LEAST);
    return is_proved;
}

/* With no /proc at all, a thread that is waiting for a CPU passes for asleep. */
static enum os_doing seems_to_be_doing(int thread_id) {
    int asleep = gort__os_thread_is_asleep(thread_id);
    if (asleep < 0) {
        int64_t used = gort__os_thread_cpu_time(thread_id);
        asleep = gort__os_thread_cpu_time(thread_id) == used;
    }
    if (!asleep) {
        return OS_RUNNING;
    }
    bool is_at_a_lock = gort__os_thread_sleeps_in(thread_id, (const char *[]){"futex", NULL}) > 0;
    return is_at_a_lock ? OS_ASLEEP : OS_WAITING;
}

enum os_doing gort__os_thread_doing(int thread_id, struct arch_call *call) {
    *call = (struct arch_call){0};
    struct os_task_call found;
    int error = kernel_tells_the_truth() ? gort__os_task_call(thread_id, &found) : -ENOTSUP;
    if (error == -EAGAIN) {
        return OS_RUNNING;
    }
    /* The second is what any timed wait becomes once the process has been stopped and continued. */
    if (error || found.number == SYS_restart_syscall) {
        return seems_to_be_doing(thread_id);
    }
    *call = (struct arch_call){.number = found.number, .sp = found.sp, .pc = found.pc};
    memcpy(call->arguments, found.arguments, sizeof call->arguments);
    return gort__os_is_wait(call->number) ? OS_WAITING : OS_ASLEEP;
}

/* ---- From a signal handler ---- */

bool gort__os_is_same_call(const struct arch_call *call, const struct arch_call *seen) {
    return call->pc == seen->pc && call->sp == seen->sp &&
           (call->number == seen->number || call->number == ARCH_LOST) &&
           (call->arguments[0] == seen->arguments[0] ||
            call->arguments[0] == (uintptr_t)ARCH_LOST) &&
           memcmp(call->arguments + 1, seen->arguments + 1,
                  sizeof call->arguments - sizeof *call->arguments) == 0;
}

static bool is_in_the_code(const struct arch_call *call) {
    static const uint8_t code[] = ARCH_CALL_CODE;
    return gort__os_is_readable(call->pc - sizeof code, sizeof code) &&
           memcmp((const void *)(call->pc - sizeof code), code, sizeof code) == 0;
}

/* When a signal ends a recvmmsg that has some messages, older kernels keep their code for "start
 * again" as the socket's error, for whoever uses it next. Asking for the error clears it. */
static void clear_socket_error(int fd) {
    GORT_OS_SYSCALL(SYS_getsockopt, fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
}

enum os_cut gort__os_cut_call(const ucontext_t *context, const struct arch_call *seen,
                              struct arch_call *call) {
    *call = gort__arch_call_ahead(context);
    if (gort__os_is_same_call(call, seen) || is_in_the_code(call)) {
        return OS_CUT_RESTART;
    }
    long result;
    *call = gort__arch_call_behind(context, &result);
    if (gort__os_is_same_call(call, seen)) {
        *call = *seen;
    } else if (!is_in_the_code(call)) {
        return OS_NOT_CUT;
    }
    if (result > 0 && gort__os_is_short_batch(call, result)) {
        clear_socket_error((int)call->arguments[0]);
    }
    if (result == -EINTR && call->number == ARCH_LOST) {
        call->number = gort__os_guess_wait(call);
    }
    return result == -EINTR ? OS_CUT_EINTR : OS_NOT_CUT;
}
