/* fence.c: the few requests of userfaultfd that fences need. Nobody reads its descriptor. */
#include "os/fence.h"

#include <fcntl.h>
#include <stdint.h>

#include "os/call.h"
#include "os/fd.h"

/* From <linux/userfaultfd.h>, which a toolchain for musl lacks. Each request is a few words. */
enum {
    USER_MODE_ONLY = 1,
    API_VERSION = 0xaa,
    FEATURE_WRITE_PROTECT = 1 << 0,
    FEATURE_SIGBUS = 1 << 7,
    REGISTER_MODE_WRITE_PROTECT = 1 << 1,
    MODE_WRITE_PROTECT = 1 << 0,
    LINUX_POPULATE_READ = 22,
};
#define REQUEST_API 0xc018aa3fUL           /* version, features, result */
#define REQUEST_REGISTER 0xc020aa00UL      /* start, size, mode, result */
#define REQUEST_ZERO_PAGES 0xc020aa04UL    /* start, size, mode, result */
#define REQUEST_WRITE_PROTECT 0xc018aa06UL /* start, size, mode */

int gort__os_fences_open(void) {
    int fd = (int)gort__os_fd_lift(GORT_OS_SYSCALL(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY));
    uint64_t api[] = {API_VERSION, FEATURE_WRITE_PROTECT | FEATURE_SIGBUS, 0};
    int error = fd < 0 ? 0 : (int)GORT_OS_SYSCALL(SYS_ioctl, fd, REQUEST_API, api);
    if (error) {
        gort__os_fences_close(fd);
    }
    return error ? error : fd;
}

void gort__os_fences_close(int fences) {
    GORT_OS_SYSCALL(SYS_close, fences);
}

bool gort__os_fences_allow(int fences, void *start, size_t size) {
    uint64_t range[] = {(uintptr_t)start, size, REGISTER_MODE_WRITE_PROTECT, 0};
    return GORT_OS_SYSCALL(SYS_ioctl, fences, REQUEST_REGISTER, range) == 0;
}

/* Only a page that is present can be protected, so the kernel's page of zeros is put in. Reading
 * does that too, far more slowly, but does not mind pages that mlockall has filled already. */
bool gort__os_fence(int fences, void *start, size_t size) {
    uint64_t range[] = {(uintptr_t)start, size, MODE_WRITE_PROTECT};
    uint64_t zeros[] = {(uintptr_t)start, size, 0, 0};
    return (GORT_OS_SYSCALL(SYS_ioctl, fences, REQUEST_ZERO_PAGES, zeros) == 0 ||
            GORT_OS_SYSCALL(SYS_madvise, start, size, LINUX_POPULATE_READ) == 0) &&
           GORT_OS_SYSCALL(SYS_ioctl, fences, REQUEST_WRITE_PROTECT, range) == 0;
}
