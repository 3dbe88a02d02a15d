"""Cited pages. One reaches readers only past gate 1, and a passing review or a person's word."""

from tenure.knowledge.pages.reading import get

__all__ = ["get"]
