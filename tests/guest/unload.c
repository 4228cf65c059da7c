/* A host that knows nothing of gort loads a plug-in that uses it, and gets everything back. */
#include "test.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *work = "workload_run_and_stop";

static void *load_and_work(void) {
    void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    if (plugin == NULL) {
        FAIL("%s", dlerror());
    }
    void (*run_and_stop)(void) = (void (*)(void))dlsym(plugin, work);
    CHECK(run_and_stop != NULL);
    run_and_stop();
    return plugin;
}

static void read_handlers(void (*handlers[NSIG])(int)) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action); /* fails for the signals that libc keeps for itself */
        handlers[number] = action.sa_handler;
    }
}

static bool has_posix_timers(void) {
    char byte = 0;
    int list = open("/proc/self/timers", O_RDONLY);
    bool any = read(list, &byte, 1) == 1;
    close(list);
    return any;
}

static void check_cycles_leave_nothing(int cycles) {
    int64_t descriptors = test_descriptor_count();
    void (*handlers_before[NSIG])(int);
    void (*handlers_after[NSIG])(int);
    read_handlers(handlers_before);

    /* The first cycle lets libc set up what it keeps for good. */
    CHECK_EQ(dlclose(load_and_work()), 0);
    int64_t mappings = test_mapping_count();
    int64_t address_space = test_address_space_bytes();
    for (int i = 1; i < cycles; i++) {
        CHECK_EQ(dlclose(load_and_work()), 0);
    }

    /* The kernel counts a thread for a moment after it has been joined. */
    while (test_thread_count() > 1) {
        usleep(1000);
    }
    CHECK_EQ(test_descriptor_count(), descriptors);
    CHECK_LE(test_mapping_count(), mappings);
    CHECK_LE(test_address_space_bytes(), address_space + (1 << 19)); /* the heap's ebb and flow */
    CHECK(!has_posix_timers());
    read_handlers(handlers_after);
    for (int number = 1; number < NSIG; number++) {
        CHECK(handlers_after[number] == handlers_before[number]);
    }
#ifdef __GLIBC__ /* musl unloads nothing, and hands out keys in rotation */
    CHECK(dlopen(PLUGIN_PATH, RTLD_NOW | RTLD_NOLOAD) == NULL);
    pthread_key_t lowest_free = 0;
    CHECK_EQ(pthread_key_create(&lowest_free, NULL), 0);
    CHECK_EQ(lowest_free, 0);
#endif
}

TEST_PLAIN(a_few_cycles_leave_nothing_behind) {
    check_cycles_leave_nothing(3);
}

/* A dump reads megabytes of tables of names, which each unloading must give back. */
TEST_PLAIN(nor_do_cycles_that_take_a_dump, "procs=2") {
    work = "workload_dump_and_stop";
    check_cycles_leave_nothing(3);
}

/* A dump that follows the loading of any library reads them again. */
TEST_PLAIN(new_tables_of_names_replace_the_old, "procs=1") {
    void (*dump)(void) = (void (*)(void))dlsym(load_and_work(), "workload_dump");
    dump();
    int64_t address_space = test_address_space_bytes();
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(dlclose(dlopen(FIRST_PATH, RTLD_NOW)), 0);
        dump();
    }
    CHECK_LE(test_address_space_bytes(), address_space + (1 << 20));
}

TEST_PLAIN(a_hundred_cycles_leave_nothing_behind, "heavy", "timeout=200") {
    check_cycles_leave_nothing(100);
}

static void *unload_on_this_thread(void *arg) {
    CHECK_EQ(dlclose(load_and_work()), 0);
    return arg;
}

/* A destructor left registered for the thread would now point at nothing. */
TEST_PLAIN(a_thread_that_used_it_may_end_after_the_unload) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, unload_on_this_thread, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* So would a fork handler. */
TEST_PLAIN(the_host_may_fork_after_the_unload, "procs=2") {
    CHECK_EQ(dlclose(load_and_work()), 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(dlclose(load_and_work()), 0);
        _exit(0);
    }
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}
