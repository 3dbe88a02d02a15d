"""Messages that can never be handled as they are, kept with the reason and without secrets."""

import json
import re
import string
from datetime import datetime

from pydantic import BaseModel, Field

from tenure.capture.redaction import REDACTED, scrub
from tenure.core.text import MAX_ADVICE, MAX_BODY, digest
from tenure.db import Connection, Pool, row_count
from tenure.db.tokens import Caller

# Room for every field of an event at its own cap.
MAX_PAYLOAD = 8 * MAX_BODY
# Redaction is slow, and a refusal must be quick. Of a longer message only the start is read.
MAX_READ = 2 * MAX_PAYLOAD
_CUT = " […]"
_WORD_BYTES = f"{string.ascii_letters}{string.digits}_-+/=.".encode()

# Base64 hides a secret from redaction, so a field such as ONEX's prompt_b64 loses its value. This
# works on the text, which may be cut off or quoted within another string.
_BASE64_FIELD = re.compile(
    r"""(_b(?:ase)?64\\*+["']\s*+:\s*+\\*+["'])(?:[^"'\\]++|\\++(?!["'])|(?!))*+"""
)
_ESCAPE = re.compile(r'\\[nrt"]')
_OTHER_VALUE = re.compile(r'"(?P<name>[^"\\]{1,100}+)"\s*+:\s*+(?P<value>-?\d[\d.eE+-]*+|[\[{])')
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+|(?!))*+"?', re.DOTALL)
_STRING_OR_BRACKET = re.compile(rf"{_JSON_STRING.pattern}|[\[\]{{}}]", re.DOTALL)


class DeadLetter(BaseModel):
    id: int
    payload: str
    reason: str
    sender: Caller
    origin: str = Field(description="`http`, or `topic/partition@offset`.")
    received_at: datetime


async def keep(conn: Connection, raw: object, reason: str, sender: Caller, origin: str) -> None:
    """`raw` is the decoded JSON, or the bytes if they were not JSON."""
    payload = redacted(raw)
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


async def discard(conn: Connection, first: int, last: int) -> int:
    query = "DELETE FROM dead_letters WHERE id BETWEEN $1 AND $2"
    return row_count(await conn.execute(query, first, last))


def redacted(raw: object) -> str:
    # Escapes hide a secret's edges. Broken JSON has them undone; otherwise each string is scrubbed
    # alone. Then the whole is, since a key such as "password" is what marks its value.
    if isinstance(raw, bytes):
        text = _without_base64(_head(raw).decode(errors="replace"))
        text = _without_other_values(text)
        text = _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"'), text)
    else:
        text = _without_other_values(_with_strings_scrubbed(_without_base64(json.dumps(raw))))
    return scrub(text, MAX_PAYLOAD)


def _head(body: bytes) -> bytes:
    """It ends between words, since half of a secret would not be recognised."""
    return body if len(body) <= MAX_READ else body[:MAX_READ].rstrip(_WORD_BYTES) + _CUT.encode()


def _without_base64(text: str) -> str:
    return _BASE64_FIELD.sub(rf"\1{REDACTED}", text)


def _with_strings_scrubbed(text: str) -> str:
    parts, done, size = [], 0, 0
    for match in _JSON_STRING.finditer(text):
        scrubbed = json.dumps(scrub(json.loads(match[0]), MAX_BODY), ensure_ascii=False)
        parts.append(text[done : match.start()] + scrubbed)
        done, size = match.end(), size + len(parts[-1])
        if size > MAX_READ:
            return "".join(parts)[:MAX_READ] + _CUT
    return "".join(parts) + text[done : done + MAX_READ]


def _without_other_values(text: str) -> str:
    """The redactor looks for strings. Under a secret's name, numbers, lists and objects go too."""
    parts: list[str] = []
    done = 0
    for field in _OTHER_VALUE.finditer(text):
        if field.start() >= done and REDACTED in scrub(f'"{field["name"]}": "word"', MAX_BODY):
            parts += text[done : field.start("value")], f'"{REDACTED}"'
            start = field.start("value")
            done = _end_of_brackets(text, start) if text[start] in "[{" else field.end()
    return "".join(parts) + text[done:]


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return len(text)
