/* signals.c: handlers, and masks that main sets before its first thread. */
#include "common.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>

static sem_t sem;
static _Atomic int stage;
enum { POSTS = 200 };

/* NOLINTBEGIN(bugprone-signal-handler): errno is safe here */
static void post(int signo) {
    (void)signo;
    int saved = errno;
    poll(NULL, 0, 0);
    sem_post(&sem);
    errno = saved;
}
/* NOLINTEND(bugprone-signal-handler) */

static void *take_posts(void *unused) {
    for (int i = 0; i < POSTS; i++) {
        while (sem_wait(&sem) != 0) {
        }
        stage++;
    }
    return unused;
}

static void *raise_posts(void *unused) {
    stage = 0;
    pthread_t taker = start(take_posts, NULL);
    for (int i = 1; i <= POSTS; i++) {
        OK(raise(SIGUSR1));
        await_value(&stage, i);
    }
    finish(taker);
    return unused;
}

TEST_PLAIN(a_handler_can_post) {
    OK(sem_init(&sem, 0, 0));
    CHECK(signal(SIGUSR1, post) == SIG_DFL);
    on_main_and_in_thread(raise_posts);
    CHECK(signal(SIGUSR1, SIG_IGN) == post);
}

static void *starve(void *unused) {
    while (stage == 0) {
        struct timespec soon = after_ms(CLOCK_REALTIME, 1);
        sem_timedwait(&sem, &soon);
    }
    return unused;
}

static void *signal_often(void *unused) {
    for (int i = 0; i < 2000; i++) {
        OK(kill(getpid(), SIGUSR1));
        usleep(10);
    }
    stage = 1;
    return unused;
}

static void *post_until_done(void *unused) {
    while (stage == 0) {
        OK(sem_post(&sem));
        sem_trywait(&sem);
    }
    return unused;
}

TEST_PLAIN(a_handler_can_post_while_its_thread_is_posting, "native") {
    OK(sem_init(&sem, 0, 0));
    CHECK(signal(SIGUSR1, post) == SIG_DFL);
    pthread_t threads[] = {start(starve, NULL), start(starve, NULL), start(signal_often, NULL)};
    post_until_done(NULL);
    for (int i = 0; i < 3; i++) {
        finish(threads[i]);
    }
}

static void note_sender(int signo, siginfo_t *info, void *context) {
    stage = signo == SIGUSR1 && info->si_pid == getpid() && context;
}

static void *signal_until_stopped(void *stop) {
    while (!*(_Atomic bool *)stop) {
        OK(kill(getpid(), SIGUSR1));
        usleep(1000);
    }
    return NULL;
}

TEST_PLAIN(a_signal_interrupts_main, "native") {
    struct sigaction action = {.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO};
    OK(sigaction(SIGUSR1, &action, NULL));
    OK(sigaction(SIGUSR1, NULL, &action));
    CHECK(action.sa_sigaction == note_sender);
    OK(sem_init(&sem, 0, 0));
    _Atomic bool stop = false;
    pthread_t sender = start(signal_until_stopped, (void *)&stop);
    CHECK_GT(sleep(50), 0);
    CHECK_EQ(poll(NULL, 0, -1), -1);
    CHECK_EQ(errno, EINTR);
    CHECK_EQ(sem_wait(&sem), -1);
    CHECK_EQ(errno, EINTR);
    CHECK_EQ(stage, 1);
    stop = true;
    finish(sender);
}

/* ---- Masks ---- */

static sigset_t only(int signo) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    return set;
}

static void mask(int how, int signo) {
    sigset_t set = only(signo);
    OK(pthread_sigmask(how, &set, NULL));
}

static bool is_blocked(int signo) {
    sigset_t set;
    OK(sigprocmask(SIG_BLOCK, NULL, &set));
    return sigismember(&set, signo);
}

static void *collect_term(void *unused) {
    sigset_t set = only(SIGTERM);
    int signo;
    OK(sigwait(&set, &signo));
    CHECK_EQ(signo, SIGTERM);
    return unused;
}

static void *send_term(void *unused) {
    CHECK(is_blocked(SIGTERM));
    OK(kill(getpid(), SIGTERM));
    usleep(1000);
    return unused;
}

TEST_PLAIN(a_signal_that_main_blocked_first_stays_pending, "native") {
    mask(SIG_BLOCK, SIGTERM);
    in_thread(send_term, NULL);
    in_thread(collect_term, NULL);
}

static void *expect_blocked(void *blocked) {
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(is_blocked(SIGUSR2), blocked != NULL);
        usleep(10);
    }
    return NULL;
}

static void *block_if_odd(void *unused) {
    void *blocked = stage++ % 2 ? &sem : NULL;
    if (blocked) {
        mask(SIG_BLOCK, SIGUSR2);
    }
    expect_blocked(blocked);
    in_thread(expect_blocked, blocked);
    return unused;
}

static void *lead_crowd(void *unused) {
    in_crowd(block_if_odd, NULL);
    return unused;
}

TEST_PLAIN(a_mask_is_a_threads_own_and_is_inherited) {
    in_thread(lead_crowd, NULL);
    expect_blocked(NULL);
    in_thread(expect_blocked, NULL);
}
