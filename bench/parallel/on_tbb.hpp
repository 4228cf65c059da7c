/* on_tbb.hpp: what workloads.cpp needs, from oneTBB. */
#include <oneapi/tbb.h>

using piece = tbb::blocked_range<size_t>;

template <typename A, typename B> void both(A a, B b) {
    tbb::parallel_invoke(a, b);
}

template <typename F> void each(size_t count, F fn) {
    tbb::task_group group;
    for (size_t i = 1; i < count; i++)
        group.run([&fn, i] { fn(i); });
    group.run_and_wait([&fn] { fn(0); });
}

template <typename F> void for_pieces(size_t count, F fn) {
    tbb::parallel_for(piece(0, count), [&](const piece &p) { fn(p.begin(), p.end()); });
}

template <typename F> uint64_t sum_pieces(size_t count, F fn) {
    return tbb::parallel_reduce(
        piece(0, count), uint64_t{0},
        [&](const piece &p, uint64_t sum) { return sum + fn(p.begin(), p.end()); }, std::plus<>());
}

template <typename M, typename L> void in_order(uint64_t count, size_t window, M middle, L last) {
    uint64_t next = 0;
    auto first = [&](tbb::flow_control &flow) {
        if (next == count)
            flow.stop();
        return next++;
    };
    using mode = tbb::filter_mode;
    tbb::parallel_pipeline(window,
                           tbb::make_filter<void, uint64_t>(mode::serial_in_order, first) &
                               tbb::make_filter<uint64_t, uint64_t>(mode::parallel, middle) &
                               tbb::make_filter<uint64_t, void>(mode::serial_in_order, last));
}

inline int start(int (*run)(int, char **), int argc, char **argv) {
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                size_t(peer_threads()));
    return run(argc, argv);
}
