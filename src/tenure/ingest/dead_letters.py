"""Messages that can never be handled as they are, kept with the reason and without secrets."""

import json
import re
from datetime import datetime

from pydantic import BaseModel, Field

from tenure.capture.redaction import REDACTED, scrub
from tenure.db import Connection, Pool
from tenure.ingest.decoding import JSON_STRING
from tenure.text import MAX_ADVICE, MAX_BODY, digest
from tenure.tokens import Caller

# Room for every field of an event at its own cap.
MAX_PAYLOAD = 8 * MAX_BODY

# Base64 hides a secret from redaction, so a field such as ONEX's prompt_b64 loses its value. This
# works on the text, which may be cut off or quoted within another string.
_BASE64_FIELD = re.compile(r"""(_b64\\*+["']\s*+:\s*+\\*+["'])(?:[^"'\\]++|\\++(?!["']))*+""")
_ESCAPE = re.compile(r'\\[nrt"]')


class DeadLetter(BaseModel):
    id: int
    payload: str
    reason: str
    sender: Caller
    origin: str = Field(description="`http`, or `topic/partition@offset`.")
    received_at: datetime


async def keep(conn: Connection, raw: object, reason: str, sender: Caller, origin: str) -> None:
    """`raw` is the decoded JSON, or the bytes if they were not JSON."""
    payload = _redacted(raw)
    identity = digest(payload, sender.name, topic_of(origin))
    await conn.execute(
        """
        INSERT INTO dead_letters (digest, payload, reason, sender, origin)
        VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING
        """,
        *(identity, payload, scrub(reason, MAX_ADVICE), sender, origin),
    )


def topic_of(origin: str) -> str:
    return origin.partition("/")[0]


async def listing(pool: Pool, limit: int, offset: int) -> list[DeadLetter]:
    query = "SELECT * FROM dead_letters ORDER BY id DESC LIMIT $1 OFFSET $2"
    return [DeadLetter(**row) for row in await pool.fetch(query, limit, offset)]


async def total(pool: Pool) -> int:
    return int(await pool.fetchval("SELECT count(*) FROM dead_letters"))


def _redacted(raw: object) -> str:
    text = raw.decode(errors="replace") if isinstance(raw, bytes) else json.dumps(raw)
    text = _BASE64_FIELD.sub(rf"\1{REDACTED}", text)
    # Escapes hide a secret's edges. Broken JSON has them undone; otherwise each string is scrubbed
    # alone. Then the whole is, since a key such as "password" is what marks its value.
    if isinstance(raw, bytes):
        return scrub(_ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"'), text), MAX_PAYLOAD)
    return scrub(JSON_STRING.sub(_scrub_string, text), MAX_PAYLOAD)


def _scrub_string(match: re.Match[str]) -> str:
    return json.dumps(scrub(json.loads(match[0]), MAX_BODY), ensure_ascii=False)
