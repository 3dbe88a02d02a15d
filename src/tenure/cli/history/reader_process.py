"""Reading transcripts in other processes, while this one starts the service and stores."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic

from tenure.capture.ignored import Ignored
from tenure.cli.history.batching import Parcel, parcels
from tenure.cli.history.transcript_files import Reading, read_files
from tenure.core import cores, signals
from tenure.core.errors import TenureError

# As often as a progress bar is drawn. A pipe holds minutes of these, so none waits to be read.
_PROGRESS_SECONDS = 0.1
# One process reads less than this before the service has started.
MIN_BYTES_TO_SPREAD = 10_000_000
_STOPPED = "Reading stopped short. It is safe to import again."


def is_much(files: dict[Path, int]) -> bool:
    """One file is read by one process, which the service can keep up with by itself."""
    return len(files) > 1 and sum(files.values()) >= MIN_BYTES_TO_SPREAD


@contextmanager
def read_aside(
    files: dict[Path, int],
    project: str | None,
    reading: Reading,
    on_bytes: Callable[[int], None],
    ignored: Ignored,
) -> Iterator[Iterator[Parcel]]:
    """As `read_files`, in batches. `reading` has its survey from the first, and all at the end."""
    context = cores.starter()
    ours, theirs = context.Pipe(duplex=False)
    reader = context.Process(target=_read, args=(theirs, ours, files, project, reading, ignored))

    def received() -> Iterator[Parcel]:
        while True:
            try:
                message = ours.recv()
            except (EOFError, OSError):
                raise TenureError(_STOPPED) from None
            if isinstance(message, Reading):
                vars(reading).update(vars(message))
            elif isinstance(message, int):
                on_bytes(message)
            elif isinstance(message, TenureError):
                raise message
            elif message:
                yield message
            else:
                return

    with ours, ExitStack() as ending:
        with theirs, signals.ctrl_c_postponed():
            reader.start()
            ending.callback(reader.join)
            ending.callback(reader.kill)
        yield received()


def _read(
    pipe: Connection,
    other_end: Connection,
    files: dict[Path, int],
    project: str | None,
    reading: Reading,
    ignored: Ignored,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command hears it too, and ends us.
    other_end.close()  # Or we would not notice if the command were killed.
    told_at = 0.0

    def on_bytes(done: int) -> None:
        nonlocal told_at
        if monotonic() > told_at + _PROGRESS_SECONDS:
            told_at = monotonic()
            pipe.send(done)

    with suppress(BrokenPipeError):
        try:
            with cores.pool(wanted=is_much(files)) as pool:
                events = read_files(files, project, reading, on_bytes, ignored, pool)
                for n, parcel in enumerate(parcels(events)):
                    if not n:
                        pipe.send(reading)
                    pipe.send(parcel)
            pipe.send(reading)
            pipe.send(None)
        except BrokenExecutor:
            pipe.send(TenureError(_STOPPED))
        except TenureError as error:
            pipe.send(error)
