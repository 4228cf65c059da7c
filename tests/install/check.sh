#!/bin/sh
# check.sh NAME: runs one of the functions below. CMakeLists.txt sets the upper-case variables.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=examples/checks.sh
. "$source/examples/checks.sh"

consumer=$source/tests/install/consumer
releases=$source/tests/install/release
prefix=$work/prefix
lib=$prefix/$LIBDIR
strict="-O2 -pedantic -Wall -Wextra -Wconversion -Wshadow -Werror"
cd "$work"

# Moving the tree afterwards shows that no installed file remembers where it was put.
install_gort() {
    "$CMAKE" --install "$BUILD" --prefix "$work/staging"
    mv "$work/staging" "$prefix"
}

check_runs() {
    "$@" >out
    same "$(cat out)" "gort $VERSION says 42"
}

# run_with_tools PROGRAM: asks for each of the things that need the tracer or the profiler.
run_with_tools() {
    rm -f trace.json cpu.prof
    GORT_TRACE=trace.json GORT_FLIGHT=1s GORT_PROFILE=cpu=cpu.prof "$1" >out 2>said
}

check_tools_work() {
    run_with_tools "$1"
    same "$(cat said)" ""
    grep -q traceEvents trace.json || fail "$1 wrote no trace"
    [ -s cpu.prof ] || fail "$1 wrote no profile"
}

check_tools_are_missed() {
    run_with_tools "$1"
    same "$(sed 's/: this program was linked without the .*; link it with//' said)" "\
gort: ignoring GORT_TRACE -Wl,-u,gort_trace_start
gort: ignoring GORT_FLIGHT -Wl,-u,gort_trace_start
gort: ignoring GORT_PROFILE -Wl,-u,gort_profile_start"
}

build_and_run_consumer() {
    "$CMAKE" -S "$consumer" -B consumer -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@"
    "$CMAKE" --build consumer --parallel 2
    for library in gort static prologue; do
        check_runs "consumer/with_$library"
        grep '"command".*with_'$library consumer/compile_commands.json >flags
        grep -q -- -fstack-clash-protection flags || fail "gort::$library allows stack clashes"
        ! grep -e -Wconversion -e _GNU_SOURCE -e -fvisibility flags || fail "our own flags leak"
    done
    nm consumer/with_static | grep -q ' [Tt] gort_go$' || fail "gort::static is not static"
    check_tools_work consumer/with_static
    check_tools_are_missed consumer/without_tools
    nm consumer/with_prologue | grep -q ' U gort_prologue_check' || fail "the hook is not ours"
}

# functions_in HEADER: the public functions that it declares itself, if it exists.
functions_in() {
    [ -e "$1" ] || return 0
    sed '/^#include/d' "$1" | "$CC" -E -P - | grep -oE '\<gort_[a-z][a-z0-9_]*\(' | tr -d '(' | sort -u
}

# user_of HEADER: a program that refers to each of those functions.
user_of() {
    [ ! -e "$1" ] || echo "#include <${1##*/}>"
    echo 'void (*volatile functions[])(void) = {'
    functions_in "$1" | sed 's/.*/(void (*)(void))&,/'
    echo '0}; int main(void) { return 0; }'
}

# versions_in HEADER: each of those functions as NAME@@VERSION, by the release that first had it.
versions_in() {
    for first in 0.1 0.2; do
        functions_in "$releases-$first/${1##*/}" | sed "s/$/ $first/"
    done >firsts
    functions_in "$1" | awk 'FILENAME == "firsts" { if (!($1 in first)) first[$1] = $2; next }
        { print $1 "@@GORT_" ($1 in first ? first[$1] : "0.3") }' firsts -
}

exports_only_the_header() {
    install_gort
    functions_in "$prefix/include/gort.h" >core
    for library in "$lib"/libgort*.so; do
        name=$(basename "$library" .so)
        name=${name#lib}
        [ "$name" != gort-pthread ] || continue # libc declares its functions: see tests/pthread
        versions_in "$prefix/include/$name.h" | sort >declared
        nm -D --defined-only "$library" | awk '$2 != "A" && $3 !~ /^__wrap_/ { print $3 }' | sort >exported
        # A module may stand in for the core, and then has its functions too.
        [ "$name" = gort ] || sed 's,.*,/^&@/d,' core | sed -i -f - exported
        # gort-sim also stands in for the locks of libc and C++.
        [ "$name" != gort-sim ] ||
            sed -i -E '/^(pthread_|mtx_|call_once$|f(try|un)?lockfile$|__cxa_guard_)/d' exported
        diff declared exported || fail "what $name declares (<) is not what it exports (>)"
    done

    # Statically linked, the library shares a namespace with the program.
    same "$(nm -g --defined-only "$lib/libgort.a" | awk 'NF == 3 && $3 !~ /^(gort_|__wrap_|DW\.ref\.)/')" ""

    readelf -dW "$lib/libgort.so" >dynamic
    grep -q "SONAME.*\[libgort.so.${VERSION%%.*}\]" dynamic || fail "wrong soname"
    grep -q BIND_NOW dynamic || fail "symbols are bound lazily"
    same "$(grep NEEDED dynamic | grep -vE '\[(lib(c|gcc_s|pthread|rt|dl)\.so|ld-linux)')" ""
    for library in "$lib"/libgort*.so; do
        same "$(readelf -lW "$library" | awk '$1 == "GNU_STACK" { print $7 }')" RW
    done
}

# link_as_released NAME: makes a library in released/ with the soname and symbols that it had in
# the release whose headers are in $old, and no code.
link_as_released() {
    mkdir -p released
    functions_in "$old/$1.h" | sed 's/.*/void &(void) {}/' >stub.c
    versions_in "$old/$1.h" | awk -F @@ '{ names[$2] = names[$2] " " $1 ";" }
        END { for (version in names) print version " { global:" names[version] " };" }' >stub.map
    "$CC" -shared -fPIC stub.c -Wl,--version-script=stub.map,-soname,"lib$1.so.0" -o "released/lib$1.so"
}

programs_for_0_1_still_work() {
    check_programs_for 0.1
}

programs_for_0_2_still_work() {
    check_programs_for 0.2
}

check_programs_for() {
    old=$releases-$1
    install_gort
    export LD_LIBRARY_PATH="$lib" LD_BIND_NOW=1
    for header in "$old"/gort*.h; do
        name=$(basename "$header" .h)
        [ -e "$lib/lib$name.so" ] || continue
        link_as_released "$name"
        user_of "$header" >user.c
        "$CC" user.c -I"$old" -Lreleased "-l$name" -o user
        ./user || fail "$name has lost a function"

        # C accepts a second declaration only if it has the same type.
        awk '/^GORT__API|^[a-zA-Z_].*[ *]gort_[a-z][a-z_]*\(/, /;$/' "$header" |
            sed -E 's/^GORT__API//; s/(gort_[a-z][a-z_]*)\(/(\1)(/' >>user.c
        "$CC" user.c -I"$prefix/include" -fsyntax-only || fail "$name has changed a type"
    done
    "$CC" -O2 "$old/program.c" -I"$old" -Lreleased -lgort -o binary
    "$CC" -O2 -Wall -Werror "$old/program.c" -I"$prefix/include" -L"$lib" -lgort -o rebuilt
    echo "cmake_minimum_required(VERSION 3.21)
        project(old C)
        find_package(gort $1 REQUIRED)" >CMakeLists.txt
    "$CMAKE" -S . -B found -DCMAKE_PREFIX_PATH="$prefix"
    for procs in 1 2; do
        GORT_MAXPROCS=$procs ./binary >old.out
        GORT_MAXPROCS=$procs ./rebuilt | diff old.out - || fail "a size or a constant has changed"
    done
}

# check_modules PREFIX: each module can be used from there, through pkg-config and through CMake.
# shellcheck disable=SC2046 # lists of flags are meant to be split
check_modules() {
    export PKG_CONFIG_PATH="$1/$LIBDIR/pkgconfig" LD_LIBRARY_PATH="$1/$LIBDIR"
    for module in $MODULES; do
        user_of "$source/modules/$module/gort-$module.h" >"$module.c"
        same "$(pkg-config --modversion "gort-$module")" "$VERSION"
        "$CC" "$module.c" $(pkg-config --cflags --libs "gort-$module") -o program
        ./program
    done
    "$CMAKE" -S "$source/tests/install/modules" -B modules -DCMAKE_PREFIX_PATH="$1" \
        -DMODULES="$MODULES" -DSOURCES="$work"
    "$CMAKE" --build modules --parallel 2
    for module in $MODULES; do
        "modules/with_$module"
    done
}

modules_are_installed() {
    install_gort
    check_modules "$prefix"
}

# shellcheck disable=SC2046,SC2086 # lists of flags are meant to be split
threaded_program() {
    install_gort
    export PKG_CONFIG_PATH="$lib/pkgconfig" LD_LIBRARY_PATH="$lib"
    cp "$source/tests/pthread/program.c" pthread.c
    "$CC" -std=c99 $strict pthread.c $(pkg-config --cflags --libs gort-pthread) -o threaded
    "$CMAKE" -S "$source/tests/install/modules" -B modules -DCMAKE_PREFIX_PATH="$prefix" \
        -DMODULES=pthread -DSOURCES="$work"
    "$CMAKE" --build modules
    for program in ./threaded modules/with_pthread; do
        same "$($program)" 42
        nm -u "$program" | grep -q gort_pthread_create || fail "$program has real threads"
    done
}

# Nothing can be found, so each module must either need nothing or say that it is left out.
missing_modules_are_explained() {
    PKG_CONFIG_PATH="" PKG_CONFIG_LIBDIR=$work "$CMAKE" -S "$source" -B build -DBUILD_TESTING=OFF \
        -DCMAKE_FIND_ROOT_PATH="$work" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
        -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY >said
    grep -q "leaving out gort-tls" said || fail "libraries were found all the same"
    for directory in "$source"/modules/*/; do
        name=gort-$(basename "$directory")
        [ -e "build/$name.pc" ] || grep -q "leaving out $name" said || fail "$name vanished"
    done
}

man_pages() {
    install_gort
    export MANPATH="$prefix/share/man"
    for header in "$prefix"/include/gort*.h; do
        for function in $(functions_in "$header"); do
            grep -q "$function(" "$MANPATH/man3/$function.3" || fail "no page declares $function"
        done
    done
    for page in "$MANPATH"/man3/gort.3 "$MANPATH"/man3/gort-*.3; do
        same "$(groff -man -Tutf8 -ww -z "$page" 2>&1)" ""
        lexgrog "$page" >/dev/null || fail "whatis cannot read $page"
    done
    MANWIDTH=500 man gort_chan_send >page
    grep -qF 'Returns 0, -EPIPE if the channel is closed, or -ECANCELED.' page || fail "garbled"
}

# shellcheck disable=SC2046,SC2086 # lists of flags are meant to be split
pkg_config() {
    install_gort
    export PKG_CONFIG_PATH="$lib/pkgconfig" LD_LIBRARY_PATH="$lib"
    same "$(pkg-config --modversion gort)" "$VERSION"
    pkg-config --cflags gort | grep -q -- -fstack-clash-protection || fail "stack clashes allowed"

    "$CC" -std=c11 $strict "$consumer/program.c" $(pkg-config --cflags --libs gort) -o c
    check_runs ./c
    "$CC" -static "$consumer/program.c" $(pkg-config --static --cflags --libs gort) -o static
    check_runs ./static
    "$CC" "$consumer/program.c" $(pkg-config --cflags --libs gort-prologue) -o prologue
    check_runs ./prologue
    if [ -n "${CXX:-}" ]; then
        "$CXX" -std=c++17 $strict -x c++ "$consumer/program.c" $(pkg-config --cflags --libs gort) -o cxx
        check_runs ./cxx
    fi
}

# link_hello FLAG...: makes a static ./hello, and lists in `taken` the sources whose functions it has.
link_hello() {
    "$CC" -static "$consumer/hello.c" "$@" -Wl,-Map=map -o hello
    same "$(./hello)" hello
    nm hello | awk '$2 ~ /^[Tt]$/ { print $3 }' >linked
    (cd "$BUILD/CMakeFiles/gort_objects.dir/src" && nm -A -g --defined-only ./*/*.o ./*/*/*.o) |
        awk 'FILENAME == "linked" { linked[$1]; next }
            $2 == "T" && $3 in linked { print $1 }' linked - |
        sed 's,^\./,,; s,\..*,,' | sort -u >taken
    grep -qx sched/loop/schedule taken || fail "the list lacks the scheduler"
    echo "$(grep -c '^[^ ]*libgort\.a(' map) of $(ar t "$lib/libgort.a" | wc -l) members"
}

# shellcheck disable=SC2046 # lists of flags are meant to be split
static_programs_take_what_they_reach() {
    install_gort
    export PKG_CONFIG_PATH="$lib/pkgconfig"
    unreachable='^(io|parallel|toolkit)/|/(chan|select|ctx|mutex|rwmutex|keys|children|interrupt.*)$'
    for static in --static ""; do
        link_hello $(pkg-config $static --cflags --libs gort)
        same "$(grep -E "$unreachable" taken)" ""
        check_tools_work ./hello
    done
    link_hello $(pkg-config --static --define-variable=gort_tools= --cflags --libs gort)
    same "$(grep -E "$unreachable|^debug/(trace|profile)/" taken)" ""
    check_tools_are_missed ./hello
    link_hello $(pkg-config --static --define-variable=gort_tools= --cflags --libs gort) \
        -Wl,-u,gort_trace_start -Wl,-u,gort_profile_start -Wl,--gc-sections
    check_tools_work ./hello
    ! grep -qx gort_flight_write linked || fail "the linker cannot drop a single function"

    writable=$(size "$lib/libgort.so" | awk 'NR == 2 { print $2 + $3 }')
    [ "$writable" -lt 1000000 ] || fail "the library has $writable bytes of writable data"
}

find_package() {
    install_gort
    build_and_run_consumer -DCMAKE_PREFIX_PATH="$prefix"
    refuses 1 "gort::absent is not installed" "$CMAKE" consumer -DEXTRA_COMPONENT=absent
}

# The repository is made here, so that this also works in a source archive or with local changes.
fetch_content() {
    git init -q -b main repository
    for part in CMakeLists.txt cmake include src modules tests tools examples; do
        cp -R "$source/$part" repository
    done
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
        commit -q -m "A copy of gort"
    build_and_run_consumer -DGORT_URL="file://$work/repository"

    for part in tests examples; do
        [ ! -e "consumer/_deps/gort-build/$part" ] || fail "a subproject has its $part"
    done
    grep -q '^CMAKE_BUILD_TYPE:STRING=$' consumer/CMakeCache.txt || fail "the build type changed"
    "$CMAKE" --install consumer --prefix "$prefix"
    [ ! -e "$prefix" ] || fail "a subproject installs itself"
}

# compiles COMPILER LANGUAGE STATEMENT
compiles() {
    echo "void f(gort_fd fd, int os_fd, gort_chan *ch, gort_ctx *ctx, gort_rwmutex *rw) { $3; }" |
        "$1" -x "$2" -include "$source/include/gort.h" -fsyntax-only - 2>/dev/null
}

check_types_in() {
    compiles "$@" 'GORT_DEFER_CLOSE(fd); GORT_DEFER_RELEASE(ctx); GORT_DEFER_UNLOCK(rw)' ||
        fail "the right types are refused in $2"
    for mistake in 'GORT_DEFER_CLOSE(os_fd)' 'GORT_DEFER_CLOSE(ch)' 'GORT_DEFER_UNLOCK(ch)' \
        'GORT_DEFER_DONE(ctx)' 'GORT_DEFER_RELEASE(rw)' 'gort_accept(fd, GORT_SECOND)'; do
        ! compiles "$@" "$mistake" || fail "$mistake compiles in $2"
    done
}

header_checks_types() {
    check_types_in "$CC" c
    [ -z "${CXX:-}" ] || check_types_in "$CXX" c++
}

# shellcheck disable=SC2046 # lists of flags are meant to be split
deb() {
    "$CPACK" --config "$BUILD/CPackConfig.cmake" -B packages
    same "$(dpkg-deb --field packages/gort_*.deb Version)" "$VERSION"
    dpkg-deb --field packages/gort_*.deb Depends | grep -q libc6 || fail "no dependencies"
    dpkg-deb --extract packages/gort_*.deb root
    "$CC" "$consumer/program.c" -o program \
        $(PKG_CONFIG_PATH="root/usr/$LIBDIR/pkgconfig" pkg-config --cflags --libs gort)
    check_runs env LD_LIBRARY_PATH="root/usr/$LIBDIR" ./program
    check_modules "$work/root/usr"
    check_gdb_and_perf "$work/root/usr"
}

# shellcheck disable=SC2046 # lists of flags are meant to be split
check_gdb_and_perf() {
    export PKG_CONFIG_PATH="$1/$LIBDIR/pkgconfig" LD_LIBRARY_PATH="$1/$LIBDIR" GORT_MAXPROCS=1
    "$CC" -O2 -g "$consumer/busy.c" $(pkg-config --cflags --libs gort) -o busy
    gdb -nx -q -batch -iex "set debug-file-directory /nonexistent" -x "$1/share/gort/gort-gdb.py" \
        -ex "break produce" -ex run -ex "info goroutines" -ex "goroutine 1 bt" ./busy >out
    grep -q 'goroutine 1 \[chan receive\] run at .*busy.c' out || fail "gdb said: $(cat out)"

    set -- perf record --quiet --no-buildid --event=cpu-clock:u --output=perf.data
    "$@" true || return 0 # perf may not sample here
    "$@" -g ./busy
    perf script --input=perf.data --no-inline --fields=ip,sym |
        awk -v RS= '/gort__goroutine/ { whole++ } END { print whole, NR; exit whole < 0.8 * NR }' ||
        fail "too few samples reach the base of a goroutine"
}

gdb_and_perf_work() {
    install_gort
    check_gdb_and_perf "$prefix"
    "$CMAKE" -S "$source" -B release -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=Release
    grep '"command".*/src/main.c' release/compile_commands.json | grep -q -- ' -g ' ||
        fail "a release build has no debug information"
}

source_archive() {
    "$CPACK" --config "$BUILD/CPackSourceConfig.cmake" -B packages
    tar -xzf "packages/gort-$VERSION.tar.gz"
    same "$(find "gort-$VERSION" -name .git -o -name CMakeCache.txt)" ""
    for part in LICENSE Makefile cmake include src modules tests/install tools; do
        diff -r -x __pycache__ "$source/$part" "gort-$VERSION/$part"
    done
    "$CMAKE" -S "gort-$VERSION" -B build -DBUILD_TESTING=OFF
    [ ! -e build/tests ] || fail "BUILD_TESTING=OFF still has tests"
}

"$1"
