"""Whether to reflect, and with which model."""

from tenure.errors import TenureError
from tenure.llm import LlmSettings


class ReflectorSettings(LlmSettings):
    reflect: bool = False


def load_settings() -> ReflectorSettings:
    settings = ReflectorSettings.load()
    if settings.reflect and not (settings.llm_url and settings.llm_model):
        raise TenureError("TENURE_REFLECT needs TENURE_LLM_URL and TENURE_LLM_MODEL.")
    return settings
