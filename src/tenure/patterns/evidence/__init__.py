"""What happened in the sessions that received a pattern, whatever order it is reported in."""

from tenure.patterns.evidence.outcomes import BEST_OUTCOME, MAY_HAVE_OUTCOME, bind_outcomes
from tenure.patterns.evidence.recording import record, take_locks
from tenure.patterns.evidence.sessions import Closing, Measured, close
from tenure.patterns.evidence.window import (
    Evidence,
    evidence_for,
    weigh,
    weigh_later,
    weigh_pending,
)

__all__ = [
    "BEST_OUTCOME",
    "MAY_HAVE_OUTCOME",
    "Closing",
    "Evidence",
    "Measured",
    "bind_outcomes",
    "close",
    "evidence_for",
    "record",
    "take_locks",
    "weigh",
    "weigh_later",
    "weigh_pending",
]
