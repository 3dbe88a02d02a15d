"""What holds for the whole process: its logs, and the tuning of its interpreter."""

import gc
import logging
import sys

import structlog


def configure_logs(level: int = logging.INFO) -> None:
    """To standard error: readable on a terminal, JSON anywhere else."""
    # Its pool prints a traceback for each failed reconnection. Our jobs report the outage once.
    logging.getLogger("asyncpg").setLevel(logging.ERROR)
    logging.getLogger("uvicorn.error").setLevel(max(level, logging.WARNING))
    renderer = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            # A plain traceback: richer ones print local variables, which hold users' text.
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


# A read gives up the interpreter at each system call. While a thread redacts or mines, the default
# makes it wait 5 ms each time to get it back.
SWITCH_SECONDS = 0.0005
# A batch makes this many objects that live until it commits. Searching them for cycles is futile.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def tune() -> None:
    """Call once everything is loaded, since what exists by then is never searched again."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
