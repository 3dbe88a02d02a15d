"""The optional reflector: a model reads finished sessions, and suggests what rules cannot see."""

from tenure.reflection.settings import load_settings
from tenure.reflection.worker import reflect_pending

__all__ = ["load_settings", "reflect_pending"]
