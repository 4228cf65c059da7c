/* workloads.cpp: parallel work, written once. ../peers/rayon has its twin.
 *
 * The header that RUNTIME names supplies these, each as that runtime's users would write it:
 *
 *     both(a, b)               calls two functions
 *     each(count, fn)          calls fn(i) for a few i, as a task for each
 *     for_pieces(count, fn)    calls fn(from, to) on pieces of the runtime's choosing
 *     sum_pieces(count, fn)    the same, and adds up the results
 *     in_order(count, window, middle, last)    last(middle(i)) for each i, the second in order
 *     start(run, argc, argv)   runs the program */
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "cli.h"

enum { MOST_CHILDREN = 16 };

#include RUNTIME

namespace {

using number = std::uint64_t;

number mix(number x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15U + 1;
    return x ^ x >> 29;
}

/* About 2 ns a round. */
[[gnu::noinline]] number churn(number x, number rounds) {
    for (number i = 0; i < rounds; i++)
        x = mix(x);
    return x;
}

/* The runtime's threads are started first. */
template <typename F> double time_of(F work) {
    volatile number warm =
        sum_pieces(1000, [](size_t from, size_t to) { return churn(from, 2000 * (to - from)); });
    (void)warm;
    int64_t start = now_ns();
    work();
    return millis(now_ns() - start);
}

template <typename F> number sum_each(size_t count, F fn) {
    number parts[MOST_CHILDREN];
    each(count, [&](size_t i) { parts[i] = fn(i); });
    return std::accumulate(parts, parts + count, number{0});
}

/* ---- Trees ---- */

number fib(number n) {
    if (n < 2)
        return n;
    number left = 0;
    number right = 0;
    both([&left, n] { left = fib(n - 1); }, [&right, n] { right = fib(n - 2); });
    return left + right;
}

double task_fib(int64_t n) {
    number a = 0;
    for (number i = 0, b = 1; i < number(n); i++)
        a = std::exchange(b, a + b);
    return time_of([&] { check(fib(number(n)), a); });
}

number skynet(number first, number leaves) {
    if (leaves == 1)
        return first;
    number part = leaves / 10;
    return sum_each(10, [=](size_t i) { return skynet(first + i * part, part); });
}

double task_skynet(int64_t n) {
    check_power_of_ten(n);
    return time_of([&] { check(skynet(0, number(n)), sum_below(n)); });
}

/* Each node costs about 60 ns, and splits its descendants at random among up to four children. */
number grow(number seed, number size) {
    seed = churn(seed, 30);
    number sizes[4];
    size_t count = 0;
    for (number left = size - 1; left > 0; left -= sizes[count++])
        sizes[count] = count == 3 ? left : 1 + (seed >> 8 * count) % left;
    return 1 + (count ? sum_each(count, [&](size_t i) { return grow(seed + i, sizes[i]); }) : 0);
}

double tree(int64_t n) {
    return time_of([&] { check(grow(1, number(n)), number(n)); });
}

struct board {
    int size, row;
    signed char columns[MOST_CHILDREN];
};

bool is_safe(const board &b, int column) {
    for (int row = 0; row < b.row; row++) {
        int apart = b.columns[row] - column;
        if (apart == 0 || apart == b.row - row || apart == row - b.row)
            return false;
    }
    return true;
}

number queens(const board &b) {
    if (b.row == b.size)
        return 1;
    signed char safe[MOST_CHILDREN];
    size_t count = 0;
    for (int column = 0; column < b.size; column++) {
        if (is_safe(b, column))
            safe[count++] = static_cast<signed char>(column);
    }
    auto place = [&](size_t i) {
        board next = b;
        next.columns[next.row++] = safe[i];
        return queens(next);
    };
    return count ? sum_each(count, place) : 0;
}

double nqueens(int64_t n) {
    static const number known[] = {1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712};
    if (n > 13)
        fail("nqueens: N must be at most 13");
    return time_of([&] { check(queens(board{int(n), 0, {}}), known[n]); });
}

void sort(number *items, number *spare, size_t count) {
    size_t half = count / 2;
    if (count <= 2048) {
        std::sort(items, items + count);
        return;
    }
    both([=] { sort(items, spare, half); },
         [=] { sort(items + half, spare + half, count - half); });
    std::merge(items, items + half, items + half, items + count, spare);
    std::copy(spare, spare + count, items);
}

double mergesort(int64_t n) {
    std::vector<number> items(static_cast<size_t>(n));
    std::vector<number> spare(items.size());
    number last = 0;
    std::generate(items.begin(), items.end(), [&] { return last = mix(last); });
    double ms = time_of([&] { sort(items.data(), spare.data(), items.size()); });
    check(std::is_sorted(items.begin(), items.end()), true);
    return ms;
}

/* ---- Loops ---- */

[[gnu::noinline]] void mix_all(number *items, size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        items[i] = mix(items[i]);
}

/* Mixes `count` items `rounds` times, each time followed by `between` rounds of serial work. */
double mix_repeatedly(size_t count, number rounds, number between) {
    std::vector<number> items(count);
    volatile number serial = 0;
    double ms = time_of([&] {
        for (number round = 0; round < rounds; round++) {
            for_pieces(count, [&](size_t from, size_t to) { mix_all(items.data(), from, to); });
            serial = churn(serial, between);
        }
    });
    check(number(std::count(items.begin(), items.end(), churn(0, rounds))), count);
    return ms;
}

double loop(int64_t n) {
    return mix_repeatedly(size_t(n), 100, 0);
}

double phases(int64_t n) {
    return mix_repeatedly(100000, number(n), 23000);
}

[[gnu::noinline]] number sum_churned(size_t from, size_t to, number (*rounds)(size_t)) {
    number sum = 0;
    for (size_t i = from; i < to; i++)
        sum += churn(i, rounds(i));
    return sum;
}

double time_sum(size_t count, number (*rounds)(size_t)) {
    number sum = 0;
    double ms = time_of([&] {
        sum = sum_pieces(count,
                         [=](size_t from, size_t to) { return sum_churned(from, to, rounds); });
    });
    check(sum, sum_churned(0, count, rounds));
    return ms;
}

double reduce(int64_t n) {
    return time_sum(size_t(n), [](size_t) { return number{1}; });
}

/* Nearly all the work is in the last tenth of the items. */
double skewed(int64_t n) {
    static size_t first_dear;
    first_dear = size_t(n - n / 10);
    return time_sum(size_t(n), [](size_t i) { return number{i < first_dear ? 1U : 5000U}; });
}

/* Items of 5 to 35 us. */
double pipeline(int64_t n) {
    auto middle = [](number i) { return churn(i, 2500 + mix(i) % 15000); };
    number got = 0;
    double ms =
        time_of([&] { in_order(number(n), 16, middle, [&](number x) { got = mix(got + x); }); });
    number want = 0;
    for (number i = 0; i < number(n); i++)
        want = mix(want + middle(i));
    check(got, want);
    return ms;
}

const workload workloads[] = {
    {"task-fib", task_fib, 32, "ms"}, {"task-skynet", task_skynet, 1000000, "ms"},
    {"tree", tree, 1000000, "ms"},    {"nqueens", nqueens, 11, "ms"},
    {"loop", loop, 1000000, "ms"},    {"reduce", reduce, 20000000, "ms"},
    {"skewed", skewed, 100000, "ms"}, {"mergesort", mergesort, 1000000, "ms"},
    {"phases", phases, 1000, "ms"},   {"pipeline", pipeline, 4000, "ms"},
};

int run(int argc, char **argv) {
    return run_workload(workloads, std::size(workloads), argc, argv);
}

} // namespace

int main(int argc, char **argv) {
    return start(run, argc, argv);
}
