#!/bin/sh
# exports.sh NM HEADER LIBRARY: each function is there twice, as a step and as the real one.
set -eu
"$1" --defined-only "$3" 2>/dev/null | awk '
    FILENAME == "-" { kind[$3] = $2; next }
    /^GORT__API/, /;$/ {
        if (match($0, /gort_[a-z][a-z0-9_]*\(/) && !/gort_(errno_location|chan_fits)/) {
            name = substr($0, RSTART + 5, RLENGTH - 6)
            count++
            if (!(("gort_" name) in kind) || !(("gort__real_" name) in kind)) {
                print "gort_" name " is missing: see modules/sim/calls.cmake"
                failed = 1
            }
        }
    }
    END { exit failed || count < 100 }' - "$2"
