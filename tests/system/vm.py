#!/usr/bin/env python3
"""Boots Debian's kernel under qemu, and runs the tests of stacks, preemption and I/O there.

usage: tests/system/vm.py BUILD [REGEX]

BUILD is a native build for x86-64. REGEX chooses among the tests by their names in CTest. The
machine is emulated and has only a loopback interface, so this needs no privilege. It fetches the
kernel with apt-get, once, unless KERNEL names a bzImage. Debian 12 has Linux 6.1."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KERNEL_PACKAGE = "linux-image-cloud-amd64"
FOLDERS = ("stack", "preempt", "io", "uring")
# Those of cancellation that depend on what the kernel says of a call, or leaves after it.
CANCEL_CASES = r"cancellable\w*\.(every_wait|a_batch|waits_for|a_pthread_wait)"
SETTINGS_CASES = ("strict_overcommit_leaves_no_holes",
                  "a_piped_core_is_about_the_size_of_what_is_in_use")
CPUSET_CASE = "every_thread_follows_a_cpuset_that_grows"
CASE_SECONDS, MACHINE_SECONDS = 120, 900  # these only catch hangs
MAPPING_LIMIT = 6000  # so that 1,500 goroutines outnumber the guards
LANES = 2
SKIPPED = 77

INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t ramfs ramfs /logs
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ip link set lo up
ulimit -n 20000
echo {MAPPING_LIMIT} >/proc/sys/vm/max_map_count
cd /tmp
echo "Linux $(uname -r)"

run() {{
    name=$1
    shift
    read -r began _ </proc/uptime
    timeout -s KILL {CASE_SECONDS} env "$@" </dev/null >"/logs/$name" 2>&1
    status=$?
    echo 0 >/proc/sys/vm/overcommit_memory
    read -r ended _ </proc/uptime
    [ $status = 0 ] || [ $status = {SKIPPED} ] || head -n 60 "/logs/$name"
    echo "result $status $began $ended $name"
}}
"""

Case = tuple[str, list[str], list[str]]  # its name, environment and command


def output_of(*command: str, cwd: Path | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def fetch_kernel(build: Path, scratch: Path) -> Path:
    kernel = Path(os.environ.get("KERNEL", build / "vmlinuz"))
    if "KERNEL" not in os.environ and not kernel.exists():
        depends = output_of("apt-cache", "depends", KERNEL_PACKAGE)
        package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
        output_of("apt-get", "download", "-qq", "-oAPT::Sandbox::User=root", package, cwd=scratch)
        output_of("dpkg-deb", "--extract", str(next(scratch.glob("*.deb"))), str(scratch / "deb"))
        shutil.copy(next(scratch.glob("deb/boot/vmlinuz-*")), kernel)
    return kernel


def list_cases(build: Path, pattern: str) -> list[Case]:
    """Those of FOLDERS and CANCEL_CASES, unless heavy, each at one P count: 2 if it has that."""
    tests = json.loads(output_of("ctest", "--test-dir", str(build), "--show-only=json-v1",
                                 "--label-exclude", "heavy"))["tests"]
    chosen: dict[str, Case] = {}
    for test in tests:
        properties = {item["name"]: item["value"] for item in test["properties"]}
        name = test["name"]
        folder = Path(properties["WORKING_DIRECTORY"]).name
        is_wanted = folder in FOLDERS or re.match(CANCEL_CASES, name)
        if not is_wanted or not re.search(pattern, name):
            continue
        if "command" not in test:
            sys.exit(f"{name} has not been built")
        key = re.sub(r"\.p\d+$", "", name)
        if key not in chosen or name.endswith(".p2"):
            chosen[key] = (name, properties.get("ENVIRONMENT", []), test["command"])
    return list(chosen.values())


def install(root: Path, files: set[str]) -> None:
    """Copies programs and the libraries that they need to the same places under root."""
    needs = subprocess.run(["ldd", *files], stdout=subprocess.PIPE, text=True).stdout
    for file in files | set(re.findall(r"(/\S+) \(0x", needs)):
        copy = root / file.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)


def script(cases: list[Case]) -> str:
    return "".join(f"run {shlex.join([name, *environment, *command])}\n"
                   for name, environment, command in cases)


def make_image(scratch: Path, cases: list[Case], alone: list[Case]) -> Path:
    root = scratch / "root"
    for folder in ("bin", "dev", "etc", "logs", "proc", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    shutil.copy(shutil.which("busybox") or sys.exit("busybox is missing"), root / "bin")
    preloads = {value.split("=")[1] for _, environment, _ in cases for value in environment
                if value.startswith("LD_PRELOAD=")}
    install(root, {command[0] for _, _, command in cases + alone} | preloads)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
    (root / "etc/host.conf").write_text("multi on\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    (root / "etc/services").write_text("http 80/tcp\nhttps 443/tcp\ndomain 53/udp\n")
    # A background job would ignore SIGINT and SIGQUIT, so the lanes are the stages of a pipeline.
    lanes = " | ".join(f"{{ :\n{script(cases[lane::LANES])}}} >&2" for lane in range(LANES))
    (root / "init").write_text(f"{INIT}{lanes}\n{script(alone)}reboot -f\n")
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --create --format=newc --quiet >../image", shell=True, check=True,
                   cwd=root)
    return scratch / "image"


def boot(kernel: Path, image: Path) -> dict[str, int]:
    """Prints what the machine says, and returns the status of each case that ended."""
    statuses = {}
    # With a thread each, the processors would spin for each other whenever the host is busy.
    with subprocess.Popen(
            ["timeout", "--foreground", str(MACHINE_SECONDS),
             "qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max",
             "-smp", "2", "-m", "3072", "-nodefaults", "-nic", "none", "-display", "none",
             "-serial", "stdio", "-no-reboot", "-kernel", str(kernel), "-initrd", str(image),
             "-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off gort_throwaway_machine"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace") as qemu:
        for line in qemu.stdout or []:
            if result := re.search(r"result (\d+) (\S+) (\S+) (\S+)$", line):
                status = statuses[result[4]] = int(result[1])
                verdict = {0: "passed", SKIPPED: "skipped"}.get(status, f"FAILED with {status}")
                line = f"{float(result[3]) - float(result[2]):6.2f} s  {result[4]} {verdict}"
            print(line.rstrip(), flush=True)
    return statuses


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    pattern = sys.argv[2] if len(sys.argv) == 3 else ""
    cases = list_cases(build, pattern)
    alone: list[Case] = [
        (f"settings.{case}", [], [f"{build}/tests/system/settings_test", case, "GORT_MAXPROCS=2"])
        for case in SETTINGS_CASES if re.search(pattern, f"settings.{case}")]
    if re.search(pattern, f"container.{CPUSET_CASE}"):
        alone.append((f"container.{CPUSET_CASE}", ["TEST_CGROUP=/sys/fs/cgroup"],
                      [f"{build}/tests/guest/container_test", CPUSET_CASE]))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        statuses = boot(fetch_kernel(build, scratch), make_image(scratch, cases, alone))
    failed = [name for name, _, _ in cases + alone if statuses.get(name) not in (0, SKIPPED)]
    passed = list(statuses.values()).count(0)
    print(f"{passed} passed, {list(statuses.values()).count(SKIPPED)} skipped")
    if failed or not passed:
        sys.exit(f"failed or never ended: {' '.join(failed)}")


if __name__ == "__main__":
    main()
