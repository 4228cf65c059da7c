/* Prints a fingerprint of many runs of each program that it is linked with, for tools.sh. */
#include <inttypes.h>
#include <stdio.h>

#include "bug.h"

int main(void) {
    fixed = true;
    for (const struct bug *bug = all_bugs; bug; bug = bug->next) {
        uint64_t sum = 0;
        for (uint64_t seed = 1; seed <= 50; seed++) {
            gort_sim_options options = {.seed = seed, .runs = 1, .flags = bug->flags};
            gort_sim_result result;
            if (gort_sim_run(&options, bug->test, NULL, &result) != 0) {
                return 1;
            }
            sum += result.fingerprint;
        }
        printf("%s %" PRIx64 "\n", bug->name, sum);
    }
    return all_bugs == NULL;
}
