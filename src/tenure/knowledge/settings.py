"""What an operator may change about sources and search."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, IPvAnyNetwork, field_validator
from pydantic_settings import NoDecode

from tenure.settings import Environment


class KnowledgeSettings(Environment):
    # Off unless asked for, because it downloads a model and doubles the service's memory.
    semantic: bool = False
    # A copy of the model's repository, for a machine that cannot download it.
    semantic_model_folder: Path | None = None
    # Private networks that a URL or a feed may be fetched from, with commas between.
    fetch_allow: Annotated[list[IPvAnyNetwork], NoDecode] = Field([])

    @field_validator("fetch_allow", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value
