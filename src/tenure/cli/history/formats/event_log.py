"""Tenure's own events, one CloudEvent a line."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import TypeAdapter

from tenure.capture.tool_input import bounded
from tenure.capture.transcripts.session import MAX_TEXT_CHARS, Session, shortened, string
from tenure.cli.history.formats.quick_json import QuickTranscript
from tenure.core.text import Project
from tenure.events.models import Envelope, ToolCalled

Json = dict[str, Any]

_PROJECT: TypeAdapter[str | None] = TypeAdapter(Project | None)


class EventLog(QuickTranscript):
    """The service judges each event. Only what would sink its whole batch is stopped here."""

    @staticmethod
    def recognises(record: Json) -> bool:
        ours = "specversion" in record and str(record.get("type")).startswith("tenure.")
        return ours or isinstance(record.get("record"), str)

    @property
    def session(self) -> Session:
        return Session("tenure", self._project, self.skipped)

    def events(self, lines: Iterable[str]) -> Iterator[Json]:
        for record in filter(None, map(self._parse, lines)):
            if "record" in record:
                self.skipped["exported records that are not events"] += 1
                continue
            try:
                yield self._event(record)
            except (LookupError, TypeError, ValueError):
                self._count_misshapen(record)

    def _event(self, record: Json) -> Json:
        data = _flat({**record["data"]})
        if record["type"] == ToolCalled.type:
            data["input"] = bounded(record["data"].get("input"), MAX_TEXT_CHARS)
        if project := self._project or _PROJECT.validate_python(data.get("project")):
            data["project"] = project
        envelope = {name: record[name] for name in Envelope.model_fields if name in record}
        return {**_flat(envelope), "type": string(record["type"]), "data": data}


def _flat(fields: Json) -> Json:
    """Whatever nests, but for a tool's input, is an extension that the service ignores."""
    return {
        name: shortened(value) if isinstance(value, str) else value
        for name, value in fields.items()
        if not any(isinstance(item, dict | list) for item in _items(value))
    }


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
