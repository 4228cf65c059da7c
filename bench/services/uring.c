/* uring.c: random 4 KiB reads with O_DIRECT, 256 at a time, by goroutines or by a bare ring.
 * The file is in $TMPDIR, or else /var/tmp, which must be on a disk. */
#include "support.h"

#include <fcntl.h>
#include <gort-uring.h>
#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK = 4096, BLOCKS = 8192, READERS = 256 };

/* Every block of the file begins with its own number. */
struct block {
    _Alignas(BLOCK) uint64_t number;
};

static struct reader {
    uint64_t random, wanted;
    int64_t left;
    struct block *block;
} readers[READERS];

static struct block blocks[READERS];
static int file;

/* Returns the number of reads that there will be. */
static int64_t prepare(int64_t n) {
    const char *folder = getenv("TMPDIR");
    file = open(folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    if (file < 0)
        fail("no file for O_DIRECT; set TMPDIR: %s", strerror(errno));
    for (uint64_t first = 0; first < BLOCKS; first += READERS) {
        for (uint64_t i = 0; i < READERS; i++)
            blocks[i].number = first + i;
        check((uint64_t)write(file, blocks, sizeof blocks), sizeof blocks);
    }
    check((uint64_t)fsync(file), 0);
    for (uint64_t i = 0; i < READERS; i++)
        readers[i] = (struct reader){.random = i, .left = share(n, READERS), .block = &blocks[i]};
    return share(n, READERS) * READERS;
}

static off_t next_offset(struct reader *reader) {
    reader->random = lcg(reader->random);
    reader->wanted = (reader->random >> 33) % BLOCKS;
    reader->left--;
    return (off_t)reader->wanted * BLOCK;
}

static void check_read(const struct reader *reader, ssize_t result) {
    check((uint64_t)MUST(result), BLOCK);
    check(reader->block->number, reader->wanted);
}

static void read_blocks(void *arg) {
    struct reader *reader = arg;
    while (reader->left > 0)
        check_read(reader,
                   gort_uring_pread(file, reader->block, BLOCK, next_offset(reader), GORT_FOREVER));
}

static double bench_goroutines(int64_t n) {
    n = prepare(n);
    gort_waitgroup all = {0};
    gort_time start = gort_now();
    for (int i = 0; i < READERS; i++)
        MUST(gort_waitgroup_go(&all, read_blocks, &readers[i]));
    gort_waitgroup_wait(&all);
    return ns_per(gort_since(start), n);
}

static void queue_read(struct io_uring *ring, struct reader *reader) {
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    io_uring_prep_read(entry, file, reader->block, BLOCK, (uint64_t)next_offset(reader));
    io_uring_sqe_set_data(entry, reader);
}

/* One plain thread, and a ring with the same flags as gort-uring's. */
static double bench_bare(int64_t n) {
    n = prepare(n);
    struct io_uring ring;
    MUST(io_uring_queue_init(READERS, &ring,
                             IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                                 IORING_SETUP_SUBMIT_ALL));
    int64_t start = now_ns();
    for (int i = 0; i < READERS; i++)
        queue_read(&ring, &readers[i]);
    for (int64_t done = 0; done < n;) {
        MUST(io_uring_submit_and_wait(&ring, 1));
        unsigned head, count = 0;
        struct io_uring_cqe *completion;
        io_uring_for_each_cqe(&ring, head, completion) {
            struct reader *reader = io_uring_cqe_get_data(completion);
            check_read(reader, completion->res);
            if (reader->left > 0)
                queue_read(&ring, reader);
            count++;
        }
        io_uring_cq_advance(&ring, count);
        done += count;
    }
    int64_t elapsed = now_ns() - start;
    io_uring_queue_exit(&ring);
    return ns_per(elapsed, n);
}

static const struct workload workloads[] = {
    {"direct-goroutines", bench_goroutines, 100000, "ns/read"},
    {"direct-bare", bench_bare, 100000, "ns/read"},
};

int main(int argc, char **argv) {
    return run_workload(workloads, sizeof workloads / sizeof *workloads, argc, argv);
}
