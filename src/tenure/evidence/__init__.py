"""What happened in the sessions that received a pattern, whatever order it is reported in."""

from tenure.evidence.recording import record, take_locks
from tenure.evidence.sessions import Closing, close
from tenure.evidence.window import Evidence, evidence_for, weigh

__all__ = ["Closing", "Evidence", "close", "evidence_for", "record", "take_locks", "weigh"]
