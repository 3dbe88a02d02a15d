"""The gates, and the only code that writes a pattern's status."""

from tenure.lifecycle.decisions import add, approve, disable, enable
from tenure.lifecycle.explain import Explanation, explain
from tenure.lifecycle.standing import Signature
from tenure.lifecycle.store import NewPattern, create, lock, propose, raise_tier
from tenure.lifecycle.sweep import sweep
from tenure.lifecycle.transitions import Transition, history, settle

__all__ = [
    "Explanation",
    "NewPattern",
    "Signature",
    "Transition",
    "add",
    "approve",
    "create",
    "disable",
    "enable",
    "explain",
    "history",
    "lock",
    "propose",
    "raise_tier",
    "settle",
    "sweep",
]
