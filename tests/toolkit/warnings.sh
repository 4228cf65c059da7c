#!/bin/sh
# warnings.sh COMPILER: in C++, gort.h warns wherever it would copy the bytes of an owner, and
# nowhere else. It does so as a system header too, which is what an installed one is.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=examples/checks.sh
. "$source/examples/checks.sh"

cat >"$work/uses.cpp" <<'END'
#include <gort.h>
#include <utility>
struct owner { owner(); owner(const owner &); ~owner(); };
struct hidden;
struct handle { operator void *() const; };
void f(gort_chan *ch, owner *o, const owner *c, gort_fn fn, hidden *h, void *v, std::pair<int, int> *p) {
    GORT_SEND(ch, c); // warns
    GORT_RECV(ch, o); // warns
    gort_chan_send(ch, o); // warns
    gort_chan_recv(ch, o); // warns
    gort_chan_send_until(ch, c, GORT_NO_WAIT); // warns
    gort_chan_recv_until(ch, o, GORT_NO_WAIT); // warns
    gort_go_copy(fn, o, sizeof *o); // warns
    gort_case cases[] = {
        GORT_ON_RECV(ch, o), // warns
        GORT_ON_SEND(ch, c), // warns
        GORT_CASE_SEND(ch, o), // warns
        GORT_ON_SEND(ch, &o), GORT_ON_RECV(ch, p), GORT_CASE_SEND(ch, NULL), GORT_CASE_SEND(ch, h),
    };
    gort_select(cases, 7, GORT_NO_WAIT);
    GORT_SEND(ch, &o), GORT_SEND(ch, p), gort_chan_send(ch, "text"), gort_chan_send(ch, h);
    ::gort_chan_recv(ch, NULL), gort_chan_recv(ch, nullptr), gort_chan_recv(ch, v);
    gort_chan_recv(ch, handle()), gort_chan_send(ch, static_cast<const void *>(o));
    auto address = &gort_chan_send;
    gort_go_copy([](void *) {}, &address, sizeof address);
}
END
expected=$(grep -n warns "$work/uses.cpp" | cut -d: -f1)
for option in -I -isystem; do
    "$1" -std=c++17 -Wall -Wextra -pedantic "$option" "$source/include" -c -o "$work/uses.o" \
        "$work/uses.cpp" 2>"$work/said" || fail "$(grep error "$work/said")"
    same "$(grep warning: "$work/said" | grep -v 'not trivially copyable')" ""
    same "$(grep -o 'uses.cpp:[0-9]*:[0-9]' "$work/said" | cut -d: -f2 | sort -nu)" "$expected"
done
