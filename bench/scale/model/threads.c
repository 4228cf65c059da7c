/* threads.c: pthreads as fibres. A real thread lends each fibre its thread-locals and its id, and
 * then sleeps for ever. */
#include "threads.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kernel.h"
#include "lines.h"

enum { FIBRE_STACK = 1 << 20, LENDER_STACK = 1 << 17, SAVED_REGISTERS = 6 };

struct thread threads[MAX_THREADS];
static sem_t lent;

struct thread *thread_by_id(long tid) {
    for (struct thread *t = threads; t < threads + total.threads; t++) {
        if (t->tid == tid) {
            return t;
        }
    }
    return NULL;
}

static struct thread *new_thread(void) {
    int index = (int)total.threads++;
    threads[index] = (struct thread){.state = WAKING,
                                     .heap_index = -1,
                                     .cpu = -1,
                                     .last_cpu = index % cpu_count,
                                     .slack = DEFAULT_SLACK};
    return &threads[index];
}

static void take_identity(struct thread *t) {
    t->tid = gettid();
    __asm__("rdfsbase %0" : "=r"(t->tls));
}

void adopt_first_thread(void) {
    sem_init(&lent, 0, 0);
    struct thread *t = new_thread();
    take_identity(t);
    start_first_thread(t);
}

static void *lend_identity(void *thread) {
    take_identity(thread);
    sem_post(&lent);
    for (;;) { /* not through libc, which would use the thread-locals */
        long number = SYS_pause;
        __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
    }
    return NULL;
}

static void fibre_main(void) {
    self->fn(self->arg);
    catch_up();
    pass_cpu_on();
    self->state = ENDED;
    run_next();
}

static void make_fibre(struct thread *t) {
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, LENDER_STACK);
    char *stack =
        mmap(NULL, FIBRE_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || pthread_create(&(pthread_t){0}, &attr, lend_identity, t) != 0) {
        die("it cannot make a thread");
    }
    while (sem_wait(&lent) != 0) {
    }
    void **return_address = (void **)(stack + FIBRE_STACK) - 2; /* aligned as after a call */
    *return_address = (void *)fibre_main;
    t->sp = return_address - SAVED_REGISTERS;
}

int hook_pthread_create(pthread_t *handle, const pthread_attr_t *unused, void *(*fn)(void *),
                        void *arg) {
    (void)unused;
    charge(NEW_THREAD_COST);
    catch_up();
    if (total.threads == MAX_THREADS) {
        return EAGAIN;
    }
    struct thread *t = new_thread();
    t->fn = fn;
    t->arg = arg;
    make_fibre(t);
    *handle = (pthread_t)t;
    record(CALL, SYS_clone, FRAME, NEW_THREAD_COST);
    run_at(t, now + cost.wake);
    return 0;
}

int hook_pthread_tryjoin_np(pthread_t handle) {
    return ((struct thread *)handle)->state == ENDED ? 0 : EBUSY;
}

int hook_pthread_mutex_lock(pthread_mutex_t *mutex) {
    for (;;) {
        touch_locked(mutex, FRAME);
        if (pthread_mutex_trylock(mutex) == 0) {
            return 0;
        }
        hook_sched_yield();
    }
}
