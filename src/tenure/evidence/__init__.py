"""What happened in the sessions that received a pattern, whatever order it is reported in."""

from tenure.evidence.recording import record, take_locks
from tenure.evidence.window import Evidence, evidence_for, recount

__all__ = ["Evidence", "evidence_for", "record", "recount", "take_locks"]
