/* on_gort.hpp: what workloads.cpp needs, from gort's C interface. */
#include <gort.h>

template <typename A, typename B> void both(A a, B b) {
    gort_task task;
    gort_task_fork(
        &task, [](void *fn) { (*static_cast<A *>(fn))(); }, &a);
    b();
    gort_task_join(&task);
}

template <typename F> void each(size_t count, F fn) {
    struct child {
        gort_task task;
        F *fn;
        size_t index;
    } children[MOST_CHILDREN];
    gort_fn call = [](void *arg) {
        child *self = static_cast<child *>(arg);
        (*self->fn)(self->index);
    };
    for (size_t i = 1; i < count; i++) {
        children[i].fn = &fn;
        children[i].index = i;
        gort_task_fork(&children[i].task, call, &children[i]);
    }
    fn(0);
    for (size_t i = count; i-- > 1;)
        gort_task_join(&children[i].task);
}

template <typename F> void for_pieces(size_t count, F fn) {
    gort_range_fn body = [](size_t from, size_t to, void *arg) {
        (*static_cast<F *>(arg))(from, to);
        return 0;
    };
    check(uint64_t(gort_for(count, body, &fn)), 0);
}

template <typename F> uint64_t sum_pieces(size_t count, F fn) {
    gort_fold_fn fold = [](size_t from, size_t to, void *sum, void *arg) {
        *static_cast<uint64_t *>(sum) += (*static_cast<F *>(arg))(from, to);
        return 0;
    };
    gort_merge_fn merge = [](void *sum, const void *more, void *) {
        *static_cast<uint64_t *>(sum) += *static_cast<const uint64_t *>(more);
    };
    uint64_t sum = 0;
    check(uint64_t(gort_reduce(count, &sum, sizeof sum, fold, merge, &fn)), 0);
    return sum;
}

template <typename M, typename L> void in_order(uint64_t count, size_t window, M middle, L last) {
    struct stages {
        uint64_t next, count;
        M middle;
        L last;
    } all{0, count, middle, last};
    gort_stage_fn fill = [](void *item, void *arg) {
        stages *s = static_cast<stages *>(arg);
        return (*static_cast<uint64_t *>(item) = s->next++) < s->count ? 0 : -EPIPE;
    };
    gort_stage_fn work = [](void *item, void *arg) {
        uint64_t &value = *static_cast<uint64_t *>(item);
        value = static_cast<stages *>(arg)->middle(value);
        return 0;
    };
    gort_stage_fn take = [](void *item, void *arg) {
        static_cast<stages *>(arg)->last(*static_cast<uint64_t *>(item));
        return 0;
    };
    check(uint64_t(gort_pipeline(sizeof count, window, fill, work, take, nullptr, &all)), 0);
}

inline int start(int (*run)(int, char **), int argc, char **argv) {
    gort_main(run, argc, argv);
}
