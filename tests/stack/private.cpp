/* What gort.hpp keeps in a local is not touched by others while a private stack is packed. */
#include "test.h"

#include <gort.hpp>
#include <sys/mman.h>
#include <unistd.h>

namespace {

void await_packing(const void *local) {
    enum { GUARD_INSTALL = 102 };
    if (madvise(nullptr, 0, GUARD_INSTALL) != 0) {
        test_skip("guard markers need Linux 6.13");
    }
    const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    void *start = reinterpret_cast<void *>(reinterpret_cast<uintptr_t>(local) / page * page);
    for (unsigned char in_memory = 1; in_memory & 1; gort_sleep(GORT_MILLISECOND)) {
        CHECK_EQ(mincore(start, page, &in_memory), 0);
    }
}

template <typename F> void run_privately(F fn) {
    gort_attr attr{};
    attr.flags = GORT_PRIVATE_STACK;
    gort::group group;
    group.go(attr, std::move(fn));
    CHECK_EQ(group.join(), 0);
}

} // namespace

TEST(a_member_may_fail_while_its_groups_owner_is_packed) {
    run_privately([] {
        gort::group group;
        group.go([local = static_cast<void *>(&group)] {
            await_packing(local);
            return 7;
        });
        CHECK_EQ(group.join(), 7);
    });
}

TEST(or_throw) {
    run_privately([] {
        gort::group group;
        group.go([local = static_cast<void *>(&group)] {
            await_packing(local);
            throw std::runtime_error("late");
        });
        try {
            group.join();
            FAIL("nothing was thrown");
        } catch (const std::runtime_error &error) {
            CHECK_STR(error.what(), "late");
        }
    });
}

TEST(channels_and_select_carry_objects_to_and_from_a_packed_goroutine) {
    run_privately([] {
        const gort::with_deadline scope(std::chrono::hours(1));
        const gort::chan<std::string> words;
        gort::group group;
        group.go([words, local = static_cast<void *>(&group)] {
            await_packing(local);
            CHECK_EQ(words.send("short"), 0);
            await_packing(local);
            CHECK(words.recv() == "reply");
        });
        CHECK(words.recv() == "short");
        CHECK_EQ(gort::select(words.on_send("reply", [](int error) { CHECK_EQ(error, 0); })), 0);
    });
}
