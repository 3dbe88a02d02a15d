"""Whether to reflect, and with which model."""

from pydantic import ValidationError

from tenure.errors import TenureError
from tenure.llm import LlmSettings


class ReflectorSettings(LlmSettings):
    reflect: bool = False


def load_settings() -> ReflectorSettings:
    try:
        settings = ReflectorSettings()
    except ValidationError as error:  # its own message would quote the key
        problems = (f"TENURE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise TenureError("; ".join(problems)) from None
    if settings.reflect and not (settings.llm_url and settings.llm_model):
        raise TenureError("TENURE_REFLECT needs TENURE_LLM_URL and TENURE_LLM_MODEL.")
    return settings
