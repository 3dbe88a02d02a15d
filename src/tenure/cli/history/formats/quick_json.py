"""Reads with the JSON parser of pydantic: twice as quick, but too slow for the hook to import."""

import json
from typing import Any

from pydantic_core import from_json

from tenure.capture.transcripts.reading import Transcript


class QuickTranscript(Transcript):
    @staticmethod
    def _loads(line: str) -> Any:
        try:
            return from_json(line, cache_strings="keys")
        except (ValueError, TypeError):
            # It refuses half characters and deep nesting, which Python's own parser reads.
            return json.loads(line)
