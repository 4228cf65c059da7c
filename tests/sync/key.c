/* Goroutine-local storage. */
#include "go.h"

#include <stdatomic.h>

static gort_key keys[20];
static atomic_int destroyed;

static void destroy(void *value) {
    CHECK(value == &destroyed);
    destroyed++;
}

static void use_every_key(void *arg) {
    (void)arg;
    char values[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        CHECK(gort_key_get(keys[i]) == NULL);
        CHECK_EQ(gort_key_set(keys[i], &values[i]), 0);
        gort_yield();
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        CHECK(gort_key_get(keys[i]) == &values[i]);
    }
}

static void check_values_are_private(void) {
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        CHECK_EQ(gort_key_new(&keys[i], NULL), 0);
    }
    use_every_key(NULL);
    run_many(50, use_every_key, NULL);
    run_many(50, use_every_key, NULL); /* on the records that the first fifty left */
}

TEST(values_are_private_and_survive_parks) {
    check_values_are_private();
}

TEST_PLAIN(a_thread_has_values_too) {
    check_values_are_private();
}

static void set_and_return(void *value) {
    CHECK_EQ(gort_key_set(keys[0], keys), 0);
    CHECK_EQ(gort_key_set(keys[0], value), 0);
}

static void check_still_set(void *value) {
    CHECK(gort_key_get(keys[0]) == value);
}

static void set_and_exit(void *value) {
    GORT_DEFER(check_still_set, value);
    set_and_return(value);
    gort_exit();
}

TEST(the_last_value_is_destroyed_however_the_goroutine_ends) {
    CHECK_EQ(gort_key_new(&keys[0], destroy), 0);
    run_many(10, set_and_return, &destroyed);
    run_many(10, set_and_exit, &destroyed);
    run_many(10, set_and_return, NULL);
    CHECK_EQ(destroyed, 20);
    CHECK_EQ(gort_go(set_and_return, &destroyed), 0);
    CHECK_EQ(gort_go(set_and_exit, &destroyed), 0);
    WAIT_UNTIL(destroyed == 22);
}

static void *set_on_thread(void *value) {
    set_and_return(value);
    return NULL;
}

TEST_PLAIN(a_threads_value_is_destroyed_when_it_ends, "procs=1") {
    CHECK_EQ(gort_key_new(&keys[0], destroy), 0);
    thread_join(thread_start(set_on_thread, &destroyed));
    CHECK_EQ(destroyed, 1);
}

TEST_PLAIN(a_stop_forgets_a_threads_values_and_keeps_the_keys, "procs=1") {
    CHECK_EQ(gort_key_new(&keys[0], destroy), 0);
    set_and_return(&destroyed);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK(gort_key_get(keys[0]) == NULL);
    run_many(1, set_and_return, &destroyed);
    CHECK_EQ(destroyed, 1);
}

static void set_again(void *value) {
    destroyed++;
    CHECK_EQ(gort_key_set(keys[0], value), 0);
}

TEST(a_destructor_that_sets_its_value_again_gets_four_rounds, "procs=1") {
    CHECK_EQ(gort_key_new(&keys[0], set_again), 0);
    run_many(1, set_and_return, &destroyed);
    CHECK_EQ(destroyed, 4);
}

TEST(keys_run_out_with_an_error, "procs=1") {
    CHECK_EQ(gort_key_set(UINT32_MAX, keys), -EINVAL);
    CHECK(gort_key_get(UINT32_MAX) == NULL);

    gort_key last = 0;
    gort_key key = 0;
    int result = 0;
    while ((result = gort_key_new(&key, NULL)) == 0) {
        last = key;
    }
    CHECK_EQ(result, -EAGAIN);
    CHECK_EQ(gort_key_set(last, keys), 0);
    CHECK(gort_key_get(last) == keys);
}

static void set_and_replace_the_key(void *value) {
    set_and_return(value);
    CHECK_EQ(gort_key_free(keys[0]), 0);
    CHECK_EQ(gort_key_free(keys[0]), -EINVAL);
    CHECK_EQ(gort_key_set(keys[0], value), -EINVAL);
    CHECK_EQ(gort_key_new(&keys[0], destroy), 0);
    CHECK(gort_key_get(keys[0]) == NULL);
}

TEST(a_freed_key_is_reused_without_its_values, "procs=1") {
    CHECK_EQ(gort_key_free(0), -EINVAL);
    CHECK_EQ(gort_key_free(UINT32_MAX), -EINVAL);
    CHECK_EQ(gort_key_new(&keys[0], destroy), 0);
    set_and_return(&destroyed);
    for (int i = 0; i < 1100; i++) { /* more than there are keys */
        run_many(1, set_and_replace_the_key, &destroyed);
    }
    CHECK(gort_key_get(keys[0]) == NULL);
    CHECK_EQ(destroyed, 0);
}
