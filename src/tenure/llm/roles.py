"""A model in a named role, which is asked with data and answers with validated JSON."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar
from uuid import UUID

from pydantic import BaseModel, ValidationError

from tenure.db import Pool
from tenure.errors import TenureError
from tenure.llm.client import BadAnswer, ask
from tenure.llm.settings import LlmSettings
from tenure.text import describe

RoleName = Literal["writer", "reviewer", "judge", "checker"]
Answer = TypeVar("Answer", bound=BaseModel)

# A model that is told what was wrong usually mends it at once, or never.
ASKS = 2
# Several pages, or a label for each claim in them, are much longer than a judge's answer.
LONG_ANSWERS = {"llm_output_tokens": 16_000, "llm_timeout_seconds": 900}

_OWN = ("model", "url", "api", "api_key", "timeout_seconds", "output_tokens", "json_schema")
_FIELDS = {name.upper(): f"llm_{name}" for name in _OWN} | {"DAILY_TOKENS": "role_daily_tokens"}


@dataclass(frozen=True)
class Role:
    name: RoleName
    settings: LlmSettings

    @property
    def model(self) -> str:
        return self.settings.llm_model

    async def ask(
        self,
        pool: Pool,
        system: str,
        data: Mapping[str, object],
        answer: type[Answer],
        *,
        subject: UUID | None = None,
    ) -> Answer:
        """`data` travels as JSON, so that no text in it can end its own quotation."""
        user, schema = json.dumps(data, ensure_ascii=False, default=str), answer.model_json_schema()
        complaint = ""
        for _ in range(ASKS):
            told = complaint and f"\n\nYour last answer could not be used: {complaint}"
            text = await ask(
                pool,
                self.settings,
                role=self.name,
                system=system + told,
                user=user,
                schema=schema,
                subject=subject,
            )
            try:
                return answer.model_validate_json(_json_in(text))
            except ValidationError as error:
                complaint = describe(error, "answer")
        raise BadAnswer(f"The {self.name} did not answer with the JSON asked for ({complaint}).")


def role(name: RoleName) -> Role | None:
    """None unless TENURE_<NAME>_MODEL is set: a model for one job is no consent to another."""
    prefix = f"TENURE_{name.upper()}_"
    given = {field: os.environ.get(prefix + suffix) for suffix, field in _FIELDS.items()}
    own: dict[str, object] = {field: value for field, value in given.items() if value}
    if "llm_model" not in own:
        return None
    # The shared key belongs to the shared address, and must not follow a role to another.
    defaults = {"llm_api_key": "", "llm_api": "openai"} if "llm_url" in own else {}
    longer = LONG_ANSWERS if name in ("writer", "reviewer") else {}
    unset = {f: value for f, value in longer.items() if not os.environ.get(f"TENURE_{f.upper()}")}
    variables = {field: prefix + suffix for suffix, field in _FIELDS.items() if field in own}
    settings = LlmSettings.load(variables, **{**defaults, **unset, **own})
    if settings.llm_url is None:
        raise TenureError(f"{prefix}MODEL needs {prefix}URL or TENURE_LLM_URL.")
    return Role(name, settings)


def _json_in(text: str) -> str:
    """Models think aloud first, and wrap JSON in a fence or a sentence."""
    if not text.lstrip().startswith(("{", "```")):
        text = text.split("</think>", 1)[-1]
    return text[text.find("{") : text.rfind("}") + 1]
