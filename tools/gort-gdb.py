"""gdb commands for the goroutines of a gort program, live or in a core file.

Load them with `source gort-gdb.py`; `help goroutine` and `help info goroutines` describe them.
They need gdb 10 or later, and the debug information of libgort. They never write to the program.
"""

import contextlib
import dataclasses
import itertools
import re
from typing import Any, Dict, Iterator, Optional, Tuple

import gdb
import gdb.unwinder

Registers = Dict[str, int]

# As in enum wait_reason, and worded as gort_dump words them.
WAIT_REASONS = {
    "WAIT_CHAN_SEND": "chan send",
    "WAIT_CHAN_RECV": "chan receive",
    "WAIT_CHAN_SEND_NIL": "chan send (nil chan)",
    "WAIT_CHAN_RECV_NIL": "chan receive (nil chan)",
    "WAIT_SELECT_NO_CASES": "select (no cases)",
    "WAIT_IO": "IO wait",
    "WAIT_MUTEX": "sync.Mutex.Lock",
    "WAIT_RWMUTEX_LOCK": "sync.RWMutex.Lock",
    "WAIT_RWMUTEX_RLOCK": "sync.RWMutex.RLock",
    "WAIT_WAITGROUP": "sync.WaitGroup.Wait",
    "WAIT_COND": "sync.Cond.Wait",
    "WAIT_SEMA": "semacquire",
    "WAIT_WRITER": "writer wait",
}
RECORD_SIZE = 320  # STACK_RECORD_SIZE
BLOCK_SLOTS = 64


# ---- Reading the runtime ----


def runtime_symbol(name: str, type_name: str) -> Any:
    """Finds a variable of the runtime's, even if the program has one of the same name."""
    for symbol in [gdb.lookup_global_symbol(name), *gdb.lookup_static_symbols(name)]:
        if symbol and type_name in str(symbol.type):
            return symbol
    raise gdb.GdbError("gort is not loaded, or was built without debug information.")


def elements(array: Any) -> Iterator[Any]:
    return (array[i] for i in range(array.type.range()[1] + 1))


def linked(first: Any, field: str) -> Iterator[Any]:
    while first:
        yield first.dereference()
        first = first[field]


class Runtime:
    def __init__(self) -> None:
        if not gdb.selected_thread():
            raise gdb.GdbError("There is no process or core file.")
        symbol = runtime_symbol("gort__sched", "sched")
        self.sched = symbol.value()
        self.procs = runtime_symbol("gort__procs", "p").value()
        self.pools = runtime_symbol("pools", "stack_pool")
        self.sources = self.pools.symtab.fullname().rsplit("/", 2)[0] + "/"
        m_type = self.sched["all_ms"].type.target()
        self.g_type = m_type["g0"].type
        self.frame_type = m_type["captured"].type.target()
        self.states = self.enum_names("G_RUNNABLE")
        self.reasons = self.enum_names("WAIT_CHAN_SEND_NIL")
        threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
        self.thread_of = {
            int(m["g"]): threads.get(int(m["thread_id"]))
            for m in linked(self.sched["all_ms"], "next_in_all")
        }

    @staticmethod
    def enum_names(member: str) -> Dict[int, str]:
        return {field.enumval: field.name for field in runtime_symbol(member, "").type.fields()}

    def owns(self, frame: Any) -> bool:
        symtab = frame.find_sal().symtab
        return bool(symtab and symtab.fullname().startswith(self.sources))

    def records(self) -> Iterator[Any]:
        for pool in elements(self.pools.value()):
            for arena in linked(pool["space"]["first"], "next"):
                for index, block in enumerate(elements(arena["blocks"])):
                    carved = int(block["carved"])
                    for slot in (i for i in range(BLOCK_SLOTS) if carved >> i & 1):
                        record = arena["records"] + (index * BLOCK_SLOTS + slot) * RECORD_SIZE
                        yield record.cast(self.g_type.pointer()).dereference()

    def newgs(self) -> Iterator[Any]:
        symtab = runtime_symbol("gort__fifo_each", "").symtab
        chunk_type = gdb.lookup_type("struct newg_chunk", symtab.static_block())
        for index in range(int(self.sched["proc_count"])):
            for lanes in elements(self.procs[index]["lanes"]):
                queue = lanes["newq"]
                size = queue["slots"].type.range()[1] + 1
                for position in range(int(queue["head"]), int(queue["tail"])):
                    yield queue["slots"][position % size]
                for fifo in elements(lanes["newgs"]):
                    for link in linked(fifo["chunks"]["first"], "next"):
                        chunk = link.address.cast(chunk_type.pointer())
                        for position in range(int(chunk["head"]), int(chunk["tail"])):
                            yield chunk["newgs"][position]

    def goroutines(self) -> Iterator["Goroutine"]:
        found = [Goroutine(self, newg, None, "not started") for newg in self.newgs()]
        for g in self.records():
            state = self.states[int(g["state"])]
            if state == "G_WAITING":
                state = self.reasons[int(g["reason"])]
            if state not in ("G_IDLE", "G_DEAD"):
                status = WAIT_REASONS.get(state, state.split("_", 1)[1].lower())
                found.append(Goroutine(self, g["origin"], g, status))
        return iter(sorted(found, key=lambda goroutine: goroutine.id))


# ---- Walking a stack that no thread is on ----


@dataclasses.dataclass
class FrameId:
    sp: Any
    pc: Any


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Makes some registers appear to be those of the caller of a thread's innermost function.

    Unlike setting the thread's registers, this works in a core file and cannot harm a process.
    """

    def __init__(self) -> None:
        super().__init__("gort")
        self.registers: Optional[Registers] = None
        self.host: Optional[Tuple[int, int]] = None

    def __call__(self, frame: Any) -> Any:
        if self.registers is None:
            return None
        sp, pc = frame.read_register("sp"), frame.read_register("pc")
        self.host = self.host or (int(sp), int(pc))
        if self.host != (int(sp), int(pc)):
            return None
        # gdb stops at a frame that lies below its callee, so the host claims the lowest address.
        info = frame.create_unwind_info(FrameId(gdb.Value(8).cast(sp.type), pc))
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value).cast(frame.read_register(name).type))
        return info

    def attach(self, registers: Registers) -> Any:
        """Returns the frame that has these registers. Frames from before become invalid."""
        self.registers, self.host = registers, None
        gdb.invalidate_cached_frames()
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        return frame.older()

    def detach(self) -> None:
        self.registers = None
        gdb.invalidate_cached_frames()


GRAFT = Graft()


def suspended_registers(frame: Any) -> Registers:
    """The registers of the function that pushed a struct switch_frame."""
    registers = {"sp": int(frame.address) + frame.type.sizeof, "pc": int(frame["pc"])}
    if "aarch64" in gdb.selected_inferior().architecture().name():
        for number, value in enumerate(elements(frame["x19_to_x28"]), 19):
            registers[f"x{number}"] = int(value)
        pc = int(frame["pc"]) & ((1 << 48) - 1)  # it may be signed
        registers.update(x29=int(frame["fp"]), x30=pc, pc=pc)
    else:
        for name in "rbx", "rbp", "r12", "r13", "r14", "r15":
            registers[name] = int(frame[name])
        registers.update(rsp=registers.pop("sp"), rip=registers.pop("pc"))
    return registers


@contextlib.contextmanager
def selection_restored() -> Iterator[None]:
    thread, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        yield
    finally:
        GRAFT.detach()
        thread.switch()
        if frame.is_valid():
            frame.select()


def describe_address(pc: int) -> str:
    block = gdb.block_for_pc(pc)
    while block and not block.function:
        block = block.superblock
    place = gdb.find_pc_line(pc)
    if block and place.symtab:
        return f"{block.function.print_name} at {place.symtab.filename}:{place.line}"
    return str(gdb.execute(f"info symbol {pc}", to_string=True)).split(" in section")[0].strip()


class Goroutine:
    def __init__(self, runtime: Runtime, newg: Any, g: Any, status: str) -> None:
        self.runtime, self.newg, self.g, self.status = runtime, newg, g, status
        self.id = int(newg["id"])
        self.thread = runtime.thread_of.get(int(g.address)) if g is not None else None

    def heading(self) -> str:
        notes = [self.status]
        if self.g is not None:
            notes += ["packed"] if self.g["packed"] else []
            notes += ["locked to thread"] if self.g["thread_locks"] else []
            notes += [f"thread {self.thread.num}"] if self.thread else []
        name = ""
        if self.newg["options"] and self.newg["options"]["name"]:
            name = " " + quoted(self.newg["options"]["name"].string("utf-8", "replace"))
        return f"goroutine {self.id}{name} [{', '.join(notes)}]"

    def has_started(self) -> bool:
        return self.g is not None and bool(self.thread or self.g["sp"])

    def relocate(self, address: int) -> int:
        """Where to find what belongs at an address, which is elsewhere if the stack is packed."""
        packed, top = self.g["packed"], int(self.g["stack"]["top"])
        if packed and top - int(packed["size"]) <= address <= top:
            return int(packed["bytes"].address) + int(packed["size"]) - (top - address)
        return address

    def regraft(self, frame: Any) -> Any:
        names = suspended_registers(self.runtime.procs.address.cast(
            self.runtime.frame_type.pointer()).dereference())
        values = {name: frame.read_register(name) for name in names}
        return GRAFT.attach({name: self.relocate(int(value) % 2**64)
                             for name, value in values.items() if not value.is_optimized_out})

    def frames(self) -> Iterator[Any]:
        """Without the runtime's way of parking, which is the same for every goroutine."""
        return itertools.dropwhile(self.is_plumbing, self.all_frames())

    def is_plumbing(self, frame: Any) -> bool:
        is_public = re.match("gort_[a-z]", frame.name() or "")
        return not self.thread and not is_public and self.runtime.owns(frame)

    def all_frames(self) -> Iterator[Any]:
        """Innermost first. Each is valid only until the next is asked for."""
        if not self.has_started():
            return
        if self.thread:
            GRAFT.detach()
            self.thread.switch()
            frame = gdb.newest_frame()
        else:
            saved = gdb.Value(self.relocate(int(self.g["sp"])))
            saved = saved.cast(self.runtime.frame_type.pointer())
            registers = suspended_registers(saved.dereference())
            frame = GRAFT.attach({name: self.relocate(value) for name, value in registers.items()})
        while frame and frame.name() not in ("gort__goroutine", "gort__arch_begin"):
            yield frame
            # The caller may be on another segment, which gdb takes for corruption.
            if frame.name() == "gort__arch_call_on":
                frame = self.regraft(frame)
            is_real, frame = frame.type() != gdb.INLINE_FRAME, frame.older()
            # The pointers saved in a packed stack are to where it was.
            if frame and is_real and self.g["packed"] and frame.type() != gdb.TAILCALL_FRAME:
                frame = self.regraft(frame)

    def where(self) -> str:
        """The innermost of the program's own functions."""
        for frame in self.frames():
            place = frame.find_sal()
            library = gdb.solib_name(frame.pc()) or ""
            if not place.symtab or re.search(r"/(libc|libpthread|ld)[-.]", library):
                continue
            if not self.runtime.owns(frame):
                return f"{frame.name()} at {place.symtab.filename}:{place.line}"
        return describe_address(int(self.newg["fn"]))

    def print_backtrace(self, full: bool) -> None:
        print(f"{self.heading()}:")
        for number, frame in enumerate(self.frames()):
            frame.select()
            line = gdb.execute("frame", to_string=True).split("\n")[0]
            print(re.sub(r"^#\d+ +", f"#{number:<2} ", line))
            if full and frame.find_sal().symtab and not self.runtime.owns(frame):
                for local in gdb.execute("info locals", to_string=True).splitlines():
                    print(f"        {local}")
        if not self.has_started():
            print(f"will run {describe_address(int(self.newg['fn']))}")
        if self.newg["spawn_pc"]:
            parent = int(self.newg["parent_id"])
            print(f"created by {describe_address(int(self.newg['spawn_pc']) - 1)}"
                  + (f" in goroutine {parent}" if parent else ""))

    def run_in_frame(self, number: int, command: str) -> None:
        for frame in itertools.islice(self.frames(), number, None):
            frame.select()
            gdb.execute(command)
            return
        raise gdb.GdbError(f"Goroutine {self.id} has no frame {number}.")


def quoted(name: str) -> str:
    """Quotes a name, so that it stays on one line and sends the terminal no commands."""
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\x{ord(c):02x}" for c in name)
    charset = gdb.host_charset()
    return '"' + "".join(escaped).encode(charset, "replace").decode(charset) + '"'


# ---- Commands ----


class InfoGoroutines(gdb.Command):  # type: ignore[misc]
    """List the goroutines: what each is waiting for, and the program's innermost function in it.

Usage: info goroutines
The one on the selected thread is marked with a star."""

    def __init__(self) -> None:
        super().__init__("info goroutines", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument.strip():
            raise gdb.GdbError("Usage: info goroutines")
        runtime, selected = Runtime(), gdb.selected_thread()
        with selection_restored():
            for goroutine in runtime.goroutines():
                mark = "*" if goroutine.thread == selected else " "
                print(f"{mark} {goroutine.heading()} {goroutine.where()}")


class GoroutineCommand(gdb.Command):  # type: ignore[misc]
    """Look at the stack of a goroutine, whether or not it is on a thread.

Usage: goroutine ID|all bt [full]
       goroutine ID frame NUMBER COMMAND
For example, `goroutine 7 frame 3 print *request`. COMMAND must not resume the program."""

    USAGE = "Usage: goroutine ID|all bt [full], or goroutine ID frame NUMBER COMMAND"
    SYNTAX = r"(\d+|all)\s+(?:(?:bt|backtrace|where)(\s+-?full)?|f(?:rame)?\s+(\d+)\s+(.+))"

    def __init__(self) -> None:
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        match = re.fullmatch(self.SYNTAX, argument.strip())
        if not match:
            raise gdb.GdbError(self.USAGE)
        which, full, number, command = match.groups()
        chosen = [g for g in Runtime().goroutines() if which == "all" or g.id == int(which)]
        if not chosen and which != "all":
            raise gdb.GdbError(f"There is no goroutine {which}.")
        with selection_restored():
            for goroutine in chosen:
                try:
                    if command:
                        goroutine.run_in_frame(int(number), command)
                    else:
                        goroutine.print_backtrace(bool(full))
                except gdb.error as error:
                    if which != "all":
                        raise gdb.GdbError(str(error)) from None
                    print(error)
                if which == "all":
                    print()


gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
InfoGoroutines()
GoroutineCommand()
