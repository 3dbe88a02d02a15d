"""What an operator may change about sources and search."""

from pathlib import Path
from typing import Annotated

from pydantic import IPvAnyNetwork, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tenure.errors import TenureError


class KnowledgeSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TENURE_", env_ignore_empty=True)

    # Off unless asked for, because it downloads a model and doubles the service's memory.
    semantic: bool = False
    # A copy of the model's repository, for a machine that cannot download it.
    semantic_model_folder: Path | None = None
    # Private networks that a URL or a feed may be fetched from, with commas between.
    fetch_allow: Annotated[list[IPvAnyNetwork], NoDecode] = []

    @field_validator("fetch_allow", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value


def load_settings() -> KnowledgeSettings:
    try:
        return KnowledgeSettings()
    except ValidationError as error:
        problems = (f"TENURE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise TenureError("; ".join(problems)) from None
