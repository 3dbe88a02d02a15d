"""Which model to ask, from `TENURE_LLM_*` environment variables."""

from typing import Literal

from pydantic import Field, HttpUrl, SecretStr, field_validator

from tenure.settings import Environment


class LlmSettings(Environment):
    llm_api: Literal["openai", "anthropic"] = "openai"
    # No default, so that sessions go only where someone has said that they may.
    llm_url: HttpUrl | None = Field(None, repr=False)
    llm_model: str = Field("", max_length=100)
    llm_api_key: SecretStr = SecretStr("")
    # Some twenty full-sized sessions: a day's work, and a small bill if it was left on by mistake.
    llm_daily_tokens: int = Field(200_000, ge=0)
    # For one attempt. A local model on a processor can need minutes.
    llm_timeout_seconds: float = Field(120, gt=0, le=3600)
    # Room for a reasoning model to think before a short answer.
    llm_output_tokens: int = Field(4_000, ge=1, le=200_000)
    # Small models need the server to hold them to the schema. Some providers refuse the field.
    llm_json_schema: bool = False
    # One role's share of the daily tokens, from TENURE_<ROLE>_DAILY_TOKENS.
    role_daily_tokens: int | None = Field(None, ge=0)

    @field_validator("llm_api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        # An HTTP library quotes the header that it refuses, and that would reach the log.
        text = key.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("holds a character that no key has")
        return SecretStr(text)
