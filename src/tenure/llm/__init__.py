"""Asking a language model, within a daily budget. Nothing is sent unless a feature is turned on."""

from tenure.llm.client import BadAnswer, Unavailable, ask, longest_call
from tenure.llm.settings import LlmSettings

__all__ = ["BadAnswer", "LlmSettings", "Unavailable", "ask", "longest_call"]
