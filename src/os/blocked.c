/* blocked.c: the kernel says what a blocked thread is doing in /proc/self/task/ID/syscall.
 *
 * A signal that finds a call waiting leaves it in one of three states, which the handler can tell
 * apart by the saved registers. If the call has a result, such as the bytes moved so far, that
 * stands. If it has returned EINTR, or has been wound back to start again, it has done nothing, and
 * is given another result. A thread that is only about to make the same call looks wound back too,
 * and failing that one loses nothing either. */
#include "os/blocked.h"

#include <string.h>

#include "os/call.h"
#include "os/tasks.h"

enum { PAGE_AT_LEAST = 4096 };

/* Waits whose callers are ready for an error. Never futex, on which glibc aborts if it does not
 * know the error, nor close, which has given up the descriptor by then, nor ioctl, which may be
 * anything. */
static const int waits[] = {
    /* clang-format off */
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2,
    SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2,
    SYS_sendfile, SYS_splice, SYS_tee, SYS_vmsplice,
    SYS_accept, SYS_accept4, SYS_connect,
    SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
    SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, SYS_io_getevents,
    SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_wait4, SYS_waitid, SYS_openat, SYS_flock, SYS_fcntl,
    SYS_msgrcv, SYS_msgsnd, SYS_semop, SYS_semtimedop, SYS_mq_timedreceive, SYS_mq_timedsend,
    426 /* io_uring_enter */, 437 /* openat2 */, 441 /* epoll_pwait2 */,
#ifdef SYS_poll
    SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause, SYS_open, SYS_creat,
#endif
    /* What a timed wait becomes once the process has been stopped and continued. */
    SYS_restart_syscall,
    /* clang-format on */
};

static bool is_wait(long number) {
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        if (waits[i] == number) {
            return true;
        }
    }
    return false;
}

int gort__os_blocked_call(int thread_id, struct arch_call *call) {
    struct os_task_call found;
    int error = gort__os_task_call(thread_id, &found);
    if (error) {
        return error == -EAGAIN ? 0 : error;
    }
    *call = (struct arch_call){.number = found.number, .sp = found.sp, .pc = found.pc};
    memcpy(call->arguments, found.arguments, sizeof call->arguments);
    return is_wait(call->number);
}

/* A thread that asks about itself must be told of the read by which it asks. */
int gort__os_blocked_calls_probe(void) {
    struct os_task_call call = {0};
    int error = gort__os_task_call(gort__os_thread_id(), &call);
    bool is_true =
        call.number == SYS_read && (uintptr_t)__builtin_frame_address(0) - call.sp < PAGE_AT_LEAST;
    return error && error != -EAGAIN ? error : is_true ? 0 : -ENOTSUP;
}

void gort__os_fail_call(const struct arch_call *call, ucontext_t *context) {
    /* A restarted wait may be a futex's. The signal has ended it, and it comes back as itself. */
    if (call->number != SYS_restart_syscall && gort__arch_call_was_cut(call, context, -EINTR)) {
        gort__arch_call_return(call, context, -ECANCELED);
    }
}
