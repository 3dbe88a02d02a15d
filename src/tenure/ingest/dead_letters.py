"""Messages that can never be handled as they are, kept with the reason and without secrets."""

import json
import re

from tenure.capture.redaction import scrub
from tenure.db import Connection
from tenure.ingest.decoding import JSON_STRING
from tenure.text import MAX_ADVICE, MAX_BODY, digest
from tenure.tokens import Caller

# Room for every field of an event at its own cap.
MAX_PAYLOAD = 8 * MAX_BODY


async def keep(conn: Connection, raw: object, reason: str, sender: Caller, origin: str) -> None:
    """`raw` is the decoded JSON, or the bytes if they were not JSON."""
    payload = _redacted(raw)
    await conn.execute(
        """
        INSERT INTO dead_letters (digest, payload, reason, sender, origin)
        VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING
        """,
        *(digest(payload, sender.name), payload, scrub(reason, MAX_ADVICE), sender, origin),
    )


def _redacted(raw: object) -> str:
    if isinstance(raw, bytes):
        return scrub(raw.decode(errors="replace"), MAX_PAYLOAD)
    # Each string alone, since escapes hide a secret's edges; then the whole, since a key such
    # as "password" is what marks its value.
    return scrub(JSON_STRING.sub(_scrub_string, json.dumps(raw)), MAX_PAYLOAD)


def _scrub_string(match: re.Match[str]) -> str:
    return json.dumps(scrub(json.loads(match[0]), MAX_BODY), ensure_ascii=False)
