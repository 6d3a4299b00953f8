"""The three classes that each system implements. A method that the system refuses raises OSError."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final

from lowtide.support.errors import InputError
from lowtide.support.host import SYSTEM

if TYPE_CHECKING:
    from lowtide.builder.builder import Builder
    from lowtide.builder.module import Module
    from lowtide.builder.values import Value

NO_ACCESS, READ_ONLY, WRITABLE, EXECUTABLE = 0, 1, 3, 5  # POSIX's numbers
HANDLE: Final = "__dso_handle"  # the key under which the C library keeps an image's exit handlers

Undo = Callable[[], object]
Load = Callable[[str, str], Mapping[str, int]]  # loads what a module's function builds, and gives its symbols


class Host(ABC):
    """Memory, symbols and start-up. A system's `loading` module has one, as `HOST`."""

    page_size: int
    c_library: ctypes.CDLL
    # What a C or C++ compiler would link with unasked, each with the prefixes of the names to look for there.
    support_libraries: Mapping[str, tuple[str, ...]]
    # A function that puts some pages in the place of others in one step, given their start, their size and the place.
    replace_pages: Callable[[int, int, int], None] | None = None

    @abstractmethod
    def map(self, size: int) -> int:
        """Give the address of some zeroed, writable pages."""

    def map_slab(self, size: int) -> int:
        """The same, for pages that will be used a few at a time."""
        return self.map(size)

    @abstractmethod
    def unmap(self, start: int, size: int) -> None:
        """Undo the whole of one mapping."""

    @abstractmethod
    def protect(self, start: int, size: int, access: int) -> None: ...

    @abstractmethod
    def discard(self, start: int, size: int) -> bool:
        """Give pages' memory back, and say whether they are now zero."""

    @abstractmethod
    def flush_instructions(self, start: int, size: int) -> None:
        """Make the processors see code that has just been written."""

    @abstractmethod
    def look_up(self, library: ctypes.CDLL, name: str) -> int | None:
        """The address of a symbol that a library defines."""

    @abstractmethod
    def look_up_in_process(self, name: str) -> int | None: ...

    def supply(self, name: str) -> int | None:
        """The address of Lowtide's own stand-in for a function that this system's libraries lack."""
        return None

    @abstractmethod
    def library_file(self, name: str) -> str:
        """The file for a library's short name, as in `-lz`. A path or a file's name is left as it is."""

    @abstractmethod
    def register_unwind_tables(self, sections: Sequence[tuple[str, int, int]], base: int) -> list[Undo]:
        """Let exceptions pass through an image, given each section's name, address and size, and where it starts."""

    @abstractmethod
    def at_exit(self, function: int, handle: int) -> None: ...

    @abstractmethod
    def run_exit_handlers(self, handle: int) -> None: ...

    def resolve_ifunc(self, resolver: int) -> int:
        return ctypes.PYFUNCTYPE(ctypes.c_void_p)(resolver)() or 0

    @abstractmethod
    def yield_processor(self) -> None: ...

    @abstractmethod
    def zeroed_buffer(self, size: int) -> Any:
        """A private, writable buffer, whose pages cost nothing until they are touched."""

    def at_fork(self, **actions: Callable[[], object]) -> None:  # noqa: B027
        """As `os.register_at_fork`, on a system that can fork."""

    @abstractmethod
    def prepare_for_main(self) -> int:
        """Undo what Python did to the process that a C program would not expect, and give C's environment."""

    def perf_map(self) -> int:
        """Open the file where `perf` looks for the names of generated code."""
        raise InputError(f"a map for `perf` is not supported on {SYSTEM}")


class Traps(ABC):
    """Sets up the process and its threads to stop compiled code. A system's `traps` module has the class, as `TRAPS`.

    It fills in `thread_key` and whatever else it uses of `process`. The records are those of `traps/state.py`.
    """

    def __init__(self, process: Any, symbols: Mapping[str, int], load: Load) -> None:
        self.process = process
        self.symbols = symbols  # the guard's
        self.load = load

    @abstractmethod
    def install_handlers(self) -> None:
        """This is called at each thread's first call, and whenever the guard finds that a handler was replaced."""

    @abstractmethod
    def prepare_thread(self, thread: Any) -> Undo:
        """Find this thread's reserve, and give it whatever its handlers need. See Note [The stack's reserve]."""

    @abstractmethod
    def close_reserve(self, thread: Any) -> None: ...

    @abstractmethod
    def set_this_thread(self, address: int | None) -> None: ...

    @abstractmethod
    def is_main_thread(self) -> bool: ...

    @abstractmethod
    def create_timer(self, address: int) -> int | None:
        """A timer for this thread, whose record is at the address, or None if it can have none."""

    @abstractmethod
    def delete_timer(self, timer: int) -> None: ...


class SystemCode(ABC):
    """Adds the system's calls to a module that is being built. A system's `code` module has the class, as `CODE`.

    A lock or a semaphore is an address, of memory that was zero. A context is what a handler has of the code that it
    interrupted. To send a thread its stop is to have `lowtide.on_stop` run there, at the latest in compiled code.
    """

    signatures: Mapping[str, tuple[Any, list[Any]]]

    def __init__(self, module: "Module") -> None:
        self.module = module

    def call(self, name: str, *arguments: object) -> Any:
        return self.module.declare(name, *self.signatures[name])(*arguments)

    # Threads and time.

    @abstractmethod
    def this_thread(self, process: Any) -> Any:
        """The address of this thread's record, or null."""

    @abstractmethod
    def start_thread(self, b: "Builder", function: "Value", argument: "Value") -> Any:
        """Give whether it started."""

    @abstractmethod
    def lock(self, lock: "Value") -> None: ...

    @abstractmethod
    def unlock(self, lock: "Value") -> None: ...

    @abstractmethod
    def start_semaphore(self, semaphore: "Value") -> None: ...

    @abstractmethod
    def wait(self, semaphore: "Value") -> None: ...

    @abstractmethod
    def post(self, semaphore: "Value") -> None: ...

    @abstractmethod
    def sleep(self, microseconds: int) -> None:
        """This is a system call, and so a barrier, even for zero."""

    @abstractmethod
    def now(self, b: "Builder", process: Any) -> Any:
        """A time in nanoseconds."""

    # Stopping.

    @abstractmethod
    def protect(self, b: "Builder", start: "Value", size: "Value", access: "Value") -> None: ...

    @abstractmethod
    def set_reserve(self, thread: Any, is_open: bool) -> None: ...

    @abstractmethod
    def set_timer(self, b: "Builder", thread: Any, milliseconds: Any) -> None:
        """Send a thread its stop this often, or for zero no more."""

    @abstractmethod
    def send_stop(self, process: Any, thread: Any) -> None: ...

    def stop_after_fault(self, process: Any, thread: Any, context: "Value") -> None:
        """Send this thread its stop from the handler of a fault. It must arrive on the thread's usual stack."""
        self.send_stop(process, thread)

    @abstractmethod
    def save_registers(self, buffer: "Value") -> Any:
        """As `setjmp`."""

    @abstractmethod
    def restore_registers(self, buffer: "Value") -> None: ...

    @abstractmethod
    def restore_on_return(self, b: "Builder", context: "Value", buffer: "Value") -> None:
        """Make a handler's return go to `restore_registers`."""

    @abstractmethod
    def program_counter(self, context: "Value") -> Any: ...

    @abstractmethod
    def stack_pointer(self, context: "Value") -> Any: ...

    @abstractmethod
    def return_address(self, context: "Value") -> Any:
        """Where the interrupted function returns to, if it has yet to make a frame."""

    @abstractmethod
    def backtrace(self, addresses: "Value", count: int) -> None:
        """Store the innermost return addresses, of which the first is in the function that is being built."""

    @abstractmethod
    def define_stack_walk(self, visit: "Value") -> "Value":
        """Define `walk(state)`, which calls `visit(state, pc, sp)` for each frame outwards while that gives true."""

    @abstractmethod
    def has_lost_a_handler(self, b: "Builder", process: Any) -> Any:
        """Whether `install_handlers` must be called again."""

    @abstractmethod
    def define_handlers(self, process: Any) -> None:
        """Define what `Traps` installs, which calls `lowtide.catch_fault`, `on_stop` and `on_interrupt`."""
