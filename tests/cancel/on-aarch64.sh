#!/bin/sh
# on-aarch64.sh [CASE...]: runs the cases of gort_call_cancellable on a real arm64 kernel, under
# qemu-system. For Debian, with qemu-system-arm, cpio and the cross compiler. It downloads the kernel
# and busybox into build-aarch64-kernel, once.
set -eu
cd "$(dirname "$0")/../.."
sources="tests/cancel/calls.c tests/cancel/races.c tests/cancel/left_alone.c"
# shellcheck disable=SC2086 # a list of files
cases=${*:-$(sed -nE '/"native"/d; s/^TEST(_PLAIN)?\(([a-z_]+).*/\2/p' $sources)}
build=$PWD/build-aarch64-kernel
cmake -S . -B "$build" --log-level=WARNING --no-warn-unused-cli \
    --toolchain cmake/toolchains/aarch64.cmake \
    -DGORT_SHARED=OFF -DCMAKE_EXE_LINKER_FLAGS=-static
cmake --build "$build" --target cancellable_test
cd "$build"

arm64() {
    "$@" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$build/lists" \
        -o Dir::Cache="$build/lists" -o Dir::State::status=/dev/null
}

if [ ! -s vmlinuz ]; then
    mkdir -p lists/partial root/bin root/dev root/proc root/tmp
    arm64 apt-get update -qq
    kernel=$(arm64 apt-cache depends linux-image-cloud-arm64 | awk '/Depends/ { print $2; exit }')
    arm64 apt-get download -qq "$kernel" busybox-static
    dpkg-deb --fsys-tarfile busybox-static_*.deb | tar -xO --wildcards '*/bin/busybox' >root/bin/busybox
    dpkg-deb --fsys-tarfile "$kernel"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
fi

cp tests/cancel/cancellable_test root/
echo "$cases" >root/cases
cat >root/init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
ip link set lo up
uname -rm
failed=0
for case in $(cat /cases); do
    timeout -s KILL 120 /cancellable_test "$case" GORT_MAXPROCS=2 || failed=$((failed + 1))
    echo "ran $case; $failed failed so far"
done
echo "failures: $failed"
reboot -f
END
chmod +x root/init root/bin/busybox
(cd root && find . | cpio -o -H newc --quiet) >initramfs

timeout --foreground 900 qemu-system-aarch64 -machine virt -cpu cortex-a72 -smp 2 -m 1024 -nodefaults -nic none \
    -display none -serial stdio -no-reboot -kernel vmlinuz -initrd initramfs \
    -append "console=ttyAMA0 quiet panic=-1" </dev/null | tee log
grep -q '^failures: 0' log
