"""Tell a team's chat or tracker what has entered the queue: each thing at least once."""

import hmac
import json
from collections import Counter
from typing import Any
from uuid import UUID

import httpx

from tenure.core.errors import Outage
from tenure.core.paging import ProjectPaging
from tenure.core.settings import Settings, is_loopback
from tenure.db import Pool, locks, tokens, transaction
from tenure.web.access import Resources

# An import can queue hundreds. The rest follow in the next turns.
MAX_ITEMS = 100
# Well within the time for which Postgres lets a silent transaction hold the lock.
ANSWER_SECONDS = 10
_PAGE = 200

_GONE = """
DELETE FROM queue_notices WHERE (kind, id) NOT IN (SELECT * FROM unnest($1::text[], $2::uuid[]))
"""


async def announce(pool: Pool, settings: Settings) -> None:
    if not settings.queue_webhook_url:
        return
    async with transaction(pool) as conn:
        if not await locks.try_hold(conn, "queue webhook"):
            return
        waiting = await _waiting(Resources(pool, settings, ""))
        # What has left the queue is news again if it comes back.
        await conn.execute(_GONE, [kind for kind, _ in waiting], [id for _, id in waiting])
        told = {tuple(row) for row in await conn.fetch("SELECT kind, id FROM queue_notices")}
        if new := [key for key in waiting if key not in told][:MAX_ITEMS]:
            await conn.executemany("INSERT INTO queue_notices VALUES ($1, $2)", new)
            await _send([waiting[key] for key in new], len(waiting), settings)


async def _waiting(runtime: Resources) -> dict[tuple[str, UUID], dict[str, Any]]:
    from tenure.server.queue import list_queue  # which loads most features

    found, offset, longest = {}, 0, 1
    while offset < longest:
        page = await list_queue(ProjectPaging(limit=_PAGE, offset=offset), runtime, tokens.ADMIN)
        for kind, id, project, about in (
            *(("pattern", p.id, p.project_scope, p.pattern_signature) for p in page.patterns),
            *(("job", j.id, j.project, j.reason) for j in page.jobs),
            *(("source", s.id, s.project, s.name) for s in page.sources),
            *(("category", c.id, c.project, c.name) for c in page.categories),
            *(("problem", p.id, p.project, p.page or "") for p in page.problems),
        ):
            found[kind, id] = {"kind": kind, "id": str(id), "project": project, "about": about}
        offset, longest = offset + _PAGE, max(page.totals.values())
    return found


async def _send(items: list[dict[str, Any]], waiting: int, settings: Settings) -> None:
    # Chats show `text` as markup, so it holds nothing that a user or an agent wrote.
    counts = ", ".join(f"{kind} {n}" for kind, n in Counter(i["kind"] for i in items).items())
    text = f"New in Tenure's queue: {counts}. Waiting in all: {waiting}."
    body = json.dumps({"type": "tenure.queue.entered", "text": text, "items": items}).encode()
    headers = {"Content-Type": "application/json"}
    if secret := settings.queue_webhook_secret:
        headers["X-Tenure-Signature"] = (
            "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
        )
    url = httpx.URL(str(settings.queue_webhook_url))
    # The address is often a secret itself, so no error may quote it.
    try:
        async with httpx.AsyncClient(trust_env=not is_loopback(url.host)) as client:
            reply = await client.post(url, content=body, headers=headers, timeout=ANSWER_SECONDS)
    except httpx.HTTPError as error:
        raise Outage(f"The queue's webhook did not answer: {type(error).__name__}") from None
    if not reply.is_success:
        raise Outage(f"The queue's webhook answered {reply.status_code}.")
