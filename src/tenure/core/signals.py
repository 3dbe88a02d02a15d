"""How a command that starts other processes is stopped without leaving them behind."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def unwinding() -> Iterator[None]:
    """A `kill` or a closed terminal then ends the command as Ctrl-C does."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            is_ours = threading.current_thread() is threading.main_thread()
            if is_ours and signal.getsignal(number) == signal.SIG_DFL:  # as it is not under nohup
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def ctrl_c_postponed() -> Iterator[None]:
    """For starting a process. It could not yet ignore the signal, nor could we yet end it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
