/* calls.c: how many system calls I/O takes. This syscall() stands in front of libc's. */
#include "net.h"

#include <dlfcn.h>
#include <sys/syscall.h>

static _Atomic int counts[1024];

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...) {
    static long (*_Atomic real)(long, ...);
    real = real ? real : (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(a); i++) {
        a[i] = va_arg(arguments, long);
    }
    va_end(arguments);
    counts[number % (long)COUNT_OF(counts)]++;
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* Those on a descriptor since the last time, apart from reads, writes and close itself. */
static int take_count(void) {
    static const long numbers[] = {SYS_epoll_ctl,  SYS_ppoll,    SYS_ioctl,      SYS_recvfrom,
                                   SYS_getsockopt, SYS_shutdown, SYS_getpeername};
    int sum = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sum += atomic_exchange(&counts[numbers[i]], 0);
    }
    return sum;
}

TEST(a_socket_is_registered_once_and_only_if_it_waits) {
    close_pair(tcp_pair()); /* opens the poller */
    take_count();
    struct pair pair = tcp_pair();
    CHECK_EQ(take_count(), 0);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(read_byte(pair.near, gort_after(BRIEFLY)), -ETIMEDOUT);
    }
    close_pair(pair);
    CHECK_EQ(take_count(), 1);
}

TEST(a_close_asks_two_questions_unless_the_peer_has_finished) {
    struct pair pair = tcp_pair();
    write_text(pair.near, "request"); /* the first data of a connection is acknowledged at once */
    expect_text(pair.far, "request");
    write_text(pair.far, "reply");
    expect_text(pair.near, "reply");
    take_count();
    CHECK_EQ(gort_close(pair.far), 0);
    CHECK_EQ(take_count(), 2);
    CHECK_EQ(read_byte(pair.near, GORT_FOREVER), 0);
    take_count();
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(take_count(), 0);
}

static void write_once_it_waits(void *os_fd) {
    WAIT_UNTIL(counts[SYS_epoll_ctl] > 0);
    CHECK_EQ(write(*(int *)os_fd, "x", 1), 1);
}

TEST(waiting_on_a_foreign_descriptor_takes_two) {
    close_pair(tcp_pair());
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    for (int i = 0; i < 3; i++) {
        gort_waitgroup wg = {0};
        take_count();
        spawn(&wg, write_once_it_waits, &ends[1]);
        CHECK_EQ(gort_os_fd_wait(ends[0], GORT_READABLE, GORT_FOREVER), GORT_READABLE);
        gort_waitgroup_wait(&wg);
        CHECK_EQ(take_count(), 2);
        CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
    }
}
