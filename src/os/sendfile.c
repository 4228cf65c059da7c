/* Callers park between attempts, so neither of these may be inlined: they name errno. */
#include "os/sendfile.h"

#include "os/call.h"
#include "os/sigpipe.h"

__attribute__((noinline)) ssize_t gort__os_file_send(int socket, int file, off_t offset,
                                                     size_t size) {
    struct sigpipe_hold hold;
    gort__os_sigpipe_hold(&hold);
    ssize_t result;
    do {
        result = GORT_OS_SYSCALL(SYS_sendfile, socket, file, &offset, size);
    } while (result == -EINTR);
    /* It sends in rounds, so one that raised the signal may follow some that succeeded. */
    gort__os_sigpipe_end_hold(&hold, result == -EPIPE || (result > 0 && (size_t)result < size));
    return result;
}

__attribute__((noinline)) ssize_t gort__os_file_read(int file, void *buf, size_t size,
                                                     off_t offset) {
    ssize_t result;
    do {
        result = GORT_OS_SYSCALL(SYS_pread64, file, buf, size, offset);
    } while (result == -EINTR);
    return result;
}
