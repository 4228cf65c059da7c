/* The three file calls give the same results with io_uring and without it. */
#include "../stack/filter.h"
#include "uring.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { BLOCK = 4096, AUTHORS = 40 };

static int file;
static atomic_int next_block;

static void write_and_read_back(void *unused) {
    (void)unused;
    int number = next_block++;
    off_t offset = (off_t)number * BLOCK;
    char out[BLOCK], in[BLOCK];
    memset(out, 'A' + number, sizeof out);
    CHECK_EQ(gort_uring_pwrite(file, out, sizeof out, offset, GORT_FOREVER), BLOCK);
    CHECK_EQ(gort_uring_pread(file, in, sizeof in, offset, GORT_FOREVER), BLOCK);
    CHECK_EQ(memcmp(in, out, sizeof in), 0);
}

static void check_transfers(void) {
    run_many(AUTHORS, write_and_read_back, NULL);
    CHECK_EQ(gort_uring_fsync(file, GORT_FOREVER), 0);
    CHECK_EQ(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), 0);
    char text[8] = "";
    CHECK_EQ(gort_uring_pread(file, text, 4, BLOCK - 2, GORT_FOREVER), 4);
    CHECK_STR(text, "AABB");
    CHECK_EQ(gort_uring_pread(file, text, 4, AUTHORS * BLOCK - 1, GORT_FOREVER), 1);
    CHECK_EQ(gort_uring_pread(file, text, 4, (off_t)AUTHORS * BLOCK, GORT_FOREVER), 0);
    CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
}

static void check_errors(void) {
    char byte = 0;
    CHECK_EQ(gort_uring_pread(-1, &byte, 1, 0, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_uring_fsync(-1, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_uring_pread(file, &byte, 1, -1, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_uring_pwrite(file, &byte, 1, -1, GORT_FOREVER), -EINVAL);
    int full_disk = open("/dev/full", O_WRONLY);
    CHECK_EQ(gort_uring_pwrite(full_disk, &byte, 1, 0, GORT_FOREVER), -ENOSPC);
    CHECK_EQ(close(full_disk), 0);

    CHECK_EQ(gort_uring_pwrite(file, "?", 1, 0, GORT_NO_WAIT), -EAGAIN);
    {
        GORT_WITH_DEADLINE(GORT_FOREVER);
        gort_ctx_cancel(gort_ctx_current());
        CHECK_EQ(gort_uring_pwrite(file, "?", 1, 0, GORT_FOREVER), -ECANCELED);
        CHECK_EQ(gort_uring_pread(file, &byte, 1, 0, GORT_FOREVER), -ECANCELED);
    }
    CHECK_EQ(gort_uring_pread(file, &byte, 1, 0, GORT_FOREVER), 1);
    CHECK_EQ(byte, 'A');
}

static void check_file_calls(void) {
    file = new_file();
    check_transfers();
    check_errors();
}

TEST(file_calls_work) {
    check_file_calls();
}

TEST(file_calls_use_the_ring, "native", "procs=2") {
    need_io_uring();
    refuse_calls((long[]){SYS_pread64, SYS_preadv2, SYS_pwrite64, SYS_fsync}, 4, EIO);
    check_file_calls();
}

static void check_without(long call, int error) {
    refuse_calls(&call, 1, error);
    int64_t descriptors = test_descriptor_count();
    CHECK_EQ(perform_nop(GORT_FOREVER), -ENOSYS);
    CHECK_EQ(test_descriptor_count(), descriptors);
    check_file_calls();
}

TEST(file_calls_work_under_dockers_filter, "native") {
    check_without(SYS_io_uring_setup, EPERM);
}

TEST(file_calls_work_without_io_uring, "native", "procs=2") {
    check_without(SYS_io_uring_setup, ENOSYS);
}

TEST(file_calls_work_if_a_ring_can_be_made_but_not_used, "native", "procs=2") {
    check_without(SYS_io_uring_enter, EPERM);
}

TEST(a_shortage_of_descriptors_is_not_remembered, "native", "procs=2") {
    need_io_uring();
    file = new_file();
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    CHECK_EQ(perform_nop(GORT_FOREVER), -EMFILE);
    CHECK_EQ(gort_uring_pwrite(file, "x", 1, 0, GORT_FOREVER), 1);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
}

TEST(a_write_that_runs_out_of_room_says_how_far_it_got, "procs=2") {
    need_io_uring();
    file = new_file();
    enum { ROOM = 1 << 20 };
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOM, ROOM}), 0);
    CHECK_EQ(gort_uring_pwrite(file, "abcde", 5, ROOM - 3, GORT_FOREVER), 3);
    CHECK_EQ(gort_uring_pwrite(file, "de", 2, ROOM, GORT_FOREVER), -EFBIG);
}

TEST(a_size_of_4_gib_is_not_taken_for_zero, "native", "procs=2") {
    file = new_file();
    CHECK_EQ(write(file, "abc", 3), 3);
    size_t size = (size_t)1 << 32;
    char *room = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(room != MAP_FAILED);
    CHECK_EQ(gort_uring_pread(file, room, size, 0, GORT_FOREVER), 3);
}
