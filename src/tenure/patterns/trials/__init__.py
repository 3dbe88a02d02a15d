"""Randomised trials: who is in which arm, and what the counts show. The gates act on that."""

from tenure.patterns.trials.enrolment import (
    STORING,
    Arms,
    Assigned,
    Offer,
    arms_of,
    assign,
    is_withheld_from,
    offer_again,
    read_arms,
    still_withheld,
    terms_of,
)
from tenure.patterns.trials.records import (
    TALLIES,
    Trial,
    Trials,
    conclude,
    pause,
    restart,
    trials_of,
)
from tenure.patterns.trials.statistics import Result, Tally, Verdict

__all__ = [
    "STORING",
    "TALLIES",
    "Arms",
    "Assigned",
    "Offer",
    "Result",
    "Tally",
    "Trial",
    "Trials",
    "Verdict",
    "arms_of",
    "assign",
    "conclude",
    "is_withheld_from",
    "offer_again",
    "pause",
    "read_arms",
    "restart",
    "still_withheld",
    "terms_of",
    "trials_of",
]
