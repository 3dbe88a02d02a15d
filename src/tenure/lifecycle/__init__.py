"""The gates, and the only code that writes a pattern's status."""

from tenure.lifecycle.actions import Action, actions_on, record_action
from tenure.lifecycle.alerting import Alert, alerts
from tenure.lifecycle.decisions import add, approve, disable, enable
from tenure.lifecycle.explain import Explanation, explain
from tenure.lifecycle.gates import Move, Trigger
from tenure.lifecycle.standing import Signature
from tenure.lifecycle.store import NewPattern, create, enqueue, lock, propose, raise_tier
from tenure.lifecycle.sweep import movable, sweep
from tenure.lifecycle.transitions import Transition, settle

__all__ = [
    "Action",
    "Alert",
    "Explanation",
    "Move",
    "NewPattern",
    "Signature",
    "Transition",
    "Trigger",
    "actions_on",
    "add",
    "alerts",
    "approve",
    "create",
    "disable",
    "enable",
    "enqueue",
    "explain",
    "lock",
    "movable",
    "propose",
    "raise_tier",
    "record_action",
    "settle",
    "sweep",
]
