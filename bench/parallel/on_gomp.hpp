/* on_gomp.hpp: what workloads.cpp needs, from OpenMP. It has no schedule that adapts, so loops are
 * dealt out in 64 pieces for each thread. */
#include <omp.h>

/* Tasks need a team, which the root of a tree starts. */
template <typename F> void in_team(F fn) {
    if (omp_get_level() > 0) {
        fn();
        return;
    }
#pragma omp parallel
#pragma omp single
    fn();
}

template <typename A, typename B> void both(A a, B b) {
    in_team([&] {
        A *first = &a;
#pragma omp task
        (*first)();
        b();
#pragma omp taskwait
    });
}

template <typename F> void each(size_t count, F fn) {
    in_team([&] {
        F *shared = &fn;
        for (size_t i = 1; i < count; i++) {
#pragma omp task
            (*shared)(i);
        }
        fn(0);
#pragma omp taskwait
    });
}

template <typename F> uint64_t sum_pieces(size_t count, F fn) {
    size_t pieces = 64 * size_t(omp_get_max_threads());
    uint64_t sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
    for (size_t i = 0; i < pieces; i++)
        sum += fn(count * i / pieces, count * (i + 1) / pieces);
    return sum;
}

template <typename F> void for_pieces(size_t count, F fn) {
    sum_pieces(count, [&](size_t from, size_t to) { return fn(from, to), 0U; });
}

template <typename M, typename L> void in_order(uint64_t count, size_t, M middle, L last) {
#pragma omp parallel for ordered schedule(dynamic)
    for (uint64_t i = 0; i < count; i++) {
        uint64_t value = middle(i);
#pragma omp ordered
        last(value);
    }
}

inline int start(int (*run)(int, char **), int argc, char **argv) {
    omp_set_num_threads(peer_threads());
    return run(argc, argv);
}
