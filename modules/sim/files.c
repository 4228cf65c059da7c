#include "files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "io/table.h"
#include "sched/state/service.h"

extern INTERNAL const struct service gort__io_service;

/* A test that opens its log in every run, and never closes it, would use up the descriptors. So
 * only this many outlast a run. They are the oldest, which are those that are opened only once. */
enum { MOST_LASTING = 64 };

static struct {
    gort_fd *fds; /* oldest first; some may have been closed */
    size_t count, capacity;
} files;

static THREAD_LOCAL bool is_opening;

bool gort__sim_is_output(int os_fd) {
    struct stat file, stream;
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++) {
        if (fstat(os_fd, &file) == 0 && fstat(number, &stream) == 0 &&
            file.st_dev == stream.st_dev && file.st_ino == stream.st_ino) {
            return true;
        }
    }
    return false;
}

bool gort__sim_file_is_opening(void) {
    return is_opening;
}

static gort_fd open_record(int os_fd) {
    is_opening = true;
    gort_fd fd = gort__descriptor_open(
        &(struct description){.os_fd = os_fd, .kind = KIND_FILE, .was_adopted = true}, 0);
    is_opening = false;
    return fd;
}

/* The standard streams stay open for the report and for the next run, so a copy is adopted. */
gort_fd gort__sim_file_adopt(int os_fd) {
    struct stat file;
    if (fstat(os_fd, &file) != 0 || gort__descriptor_is_owned(os_fd)) {
        return fcntl(os_fd, F_GETFD) < 0 ? -EBADF : -EEXIST;
    }
    bool suits = S_ISREG(file.st_mode) || (fcntl(os_fd, F_GETFL) & O_ACCMODE) == O_WRONLY ||
                 (os_fd != STDIN_FILENO && gort__sim_is_output(os_fd));
    int own = os_fd > STDERR_FILENO ? os_fd : fcntl(os_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (own < 0) {
        return -errno;
    }
    if (!suits) {
        close(own);
        return gort__sim_refuse("a real descriptor");
    }
    gort_fd fd = open_record(own);
    if (fd >= 0 && files.count == files.capacity) {
        files.capacity = 2 * files.capacity + MOST_LASTING;
        files.fds = gort__sim_allocate(files.fds, files.capacity * sizeof *files.fds);
    }
    if (fd >= 0) {
        files.fds[files.count++] = fd;
    }
    return fd;
}

/* Returns whether `fd` is open, and if so gives it the name `to`. */
static bool rename_record(gort_fd fd, gort_fd to) {
    struct descriptor *d = gort__descriptor_lock(fd);
    if (d) {
        d->id = to;
        gort__descriptor_unlock(d);
    }
    return d != NULL;
}

void gort__sim_files_end(bool must_clear) {
    size_t kept = 0;
    for (size_t i = 0; i < files.count; i++) {
        gort_fd fd = files.fds[i];
        if (rename_record(fd, fd) && kept < MOST_LASTING) {
            files.fds[kept++] = fd;
        } else if (rename_record(fd, fd)) {
            close((int)(fd & MAX_NUMBER));
            must_clear = true;
        }
    }
    files.count = kept;
    if (must_clear) {
        gort__io_service.stop();
        gort__leave(
            gort__self()); /* the loop is always inside the runtime, and opening enters it */
        for (size_t i = 0; i < kept; i++) {
            rename_record(open_record((int)(files.fds[i] & MAX_NUMBER)), files.fds[i]);
        }
        gort__enter();
    }
}
