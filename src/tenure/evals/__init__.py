"""Measuring search, recall, answers, tool use and the reviewer. No score tunes anything."""

from tenure.evals.forgetting import forget

__all__ = ["forget"]
