/* libstdc++ matches a regular expression by recursion, with some frames for each character. */
#include "test.h"

#include <gort.hpp>
#include <regex>

TEST(a_line_of_8000_characters_is_matched_as_on_a_thread) {
    gort::group group;
    for (int i = 0; i < 4; i++) {
        group.go([] {
            const std::string line = "Cookie: " + std::string(8000, 'x');
            std::smatch parts;
            CHECK(std::regex_match(line, parts, std::regex("([A-Za-z-]+): (.*)")));
            CHECK_EQ(parts.length(2), 8000);
        });
    }
    CHECK_EQ(group.join(), 0);
}
