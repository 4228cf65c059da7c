/* OpenMP's runtime keeps the team in thread-locals, and runs a part of each loop on the caller. */
#include "keeps.h"

static void sum_in_parallel(void *unused) {
    for (int round = 0; round < 3; round++) {
        int sum = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < 10; i++) {
            nap(NULL);
            sum += i;
        }
        CHECK_EQ(sum, 45);
        nap(unused);
    }
}

TEST(the_body_of_a_parallel_loop_may_park) {
    run_many(4, sum_in_parallel, NULL);
}
