"""All background work, as one table. The timers read it, and so does `/sweep`."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tenure import learning
from tenure.checkup import rests as instructed
from tenure.core.errors import Outage
from tenure.core.settings import Settings
from tenure.db import Pool
from tenure.learning import reflector
from tenure.learning.checks.tasks import backtest_pending
from tenure.learning.worker import mine_again
from tenure.onex.compliance import answer_pending
from tenure.patterns import evidence, lifecycle
from tenure.recall import relevance
from tenure.recall.compliance import warnings
from tenure.server import old_secrets, queue_webhook, retention
from tenure.server.ingest import deliveries
from tenure.server.kafka import outbox
from tenure.server.monitoring import gauges
from tenure.server.projects import merging

Job = Callable[[Pool, Settings], Awaitable[Any]]


def _worker(settings: Settings) -> bool:
    return settings.role != "api"


class Task(NamedTuple):
    name: str  # in the log, and in `tenure_job_failures`
    seconds: float  # from the end of one run to the start of the next
    run: Job
    # True has `/sweep` run it too. A job runs in its place, and returns fields for the answer.
    swept: bool | Job = False
    runs_in: Callable[[Settings], object] = _worker


def _late(job: str) -> Job:
    """Loaded when it first runs. For what is slow to load, and no part of a command's sweep."""
    return lambda pool, settings: resolve_name(job)(pool, settings)


async def _learn(pool: Pool, settings: Settings) -> None:
    while await learning.learn_pending(pool, settings, wait=False):
        pass


async def _learn_all(pool: Pool, settings: Settings) -> dict[str, object]:
    return {"sessions_learned": await learning.learn_pending(pool, settings, wait=True)}


async def _backtest_all(pool: Pool, settings: Settings) -> dict[str, object]:
    await backtest_pending(pool, settings, wait=True)
    return {}


async def _reflect_all(pool: Pool, settings: Settings) -> dict[str, object]:
    try:
        return {"sessions_reflected": await reflector.reflect_pending(pool, settings, at_once=True)}
    except reflector.Stopped as stop:
        # A model's outage must not fail a sweep, or the import that asked for it.
        return {"sessions_reflected": stop.finished, "reflection_stopped": str(stop)}
    finally:
        if settings.reflect:  # for the checks that it suggested
            await backtest_pending(pool, settings, wait=True)


async def _move_latecomers(pool: Pool, settings: Settings) -> dict[str, object]:
    await merging.move_latecomers(pool, settings, at_once=True)
    return {}


async def _announce(pool: Pool, settings: Settings) -> dict[str, object]:
    with suppress(Outage):  # which must not fail a sweep. The timer reports it, and tries again.
        await queue_webhook.announce(pool, settings)
    return {}


async def _expire(pool: Pool, settings: Settings) -> dict[str, object]:
    return {"events_expired": await retention.expire(pool, settings.retention_days)}


async def _run_every_gate(pool: Pool, settings: Settings) -> dict[str, object]:
    return {"transitions": await lifecycle.sweep(pool, settings, everything=True)}


def _onex_worker(settings: Settings) -> object:
    return _worker(settings) and settings.kafka_bootstrap_servers and settings.reads_onex


# A sweep goes from top to bottom, so each task stands before those that it gives work to.
TASKS = (
    # Every process resolves old names by itself, so each must hear of a merge.
    Task("aliases", merging.REFRESH_SECONDS, lambda pool, _: merging.refresh(pool), runs_in=bool),
    Task("merging", 5, merging.move_latecomers, swept=_move_latecomers),
    # These two have work only after an upgrade, and then go on until that is done.
    Task("redaction", 60, lambda pool, _: old_secrets.redact_events(pool), swept=True),
    Task("learning again", 3600, lambda pool, _: mine_again(pool), swept=True),
    # A session's lesson should be ready for the next one.
    Task("learning", 0.5, _learn, swept=_learn_all),
    Task("backtesting", 1, partial(backtest_pending, wait=False), swept=_backtest_all),
    Task("phases", 2, deliveries.link_phases, swept=True, runs_in=_onex_worker),
    Task("weighing", 1, evidence.weigh_pending, swept=True),
    Task("closing", 1, learning.close_sessions, swept=True),
    Task("dispatch", 2, warnings.work_pending, swept=True),
    Task("indexing", 2, lambda pool, _: relevance.index_pending(pool), swept=True),
    # A suggestion waits for a person anyway, and a provider that is down should not be pestered.
    Task("reflection", 30, reflector.reflect_pending, swept=_reflect_all),
    Task("collectors", 5, _late("tenure.knowledge.collectors.running:work_pending")),
    Task("sources", 2, _late("tenure.knowledge.sources.worker:work_pending")),
    Task("pages", 2, _late("tenure.knowledge.pages.worker:work_pending")),
    Task("upkeep", 2, _late("tenure.knowledge.upkeep.schedule:work_pending")),
    # Retention is counted in days, so an hour late is on time.
    Task("retention", 3600, _expire, swept=_expire),
    # How late a cooldown's end, or the audit row of a disable made in SQL, may come.
    Task("sweep", 2, partial(lifecycle.sweep, everything=False)),
    # Catches what neither an event nor the clock announces, such as a changed setting.
    Task("sweep", 600, _run_every_gate, swept=_run_every_gate),
    # Until then, newly served advice is told although the instruction files give it.
    Task("instructions", 10, lambda pool, _: instructed.compare_changed(pool), swept=True),
    # What enters the queue within this long shares one message.
    Task("webhook", 30, queue_webhook.announce, swept=_announce),
    # Several times within the minute after which the example alert takes all workers for gone.
    Task("heartbeat", 15, lambda pool, _: gauges.note_worker(pool)),
    # OmniClaude shows an answer at the next prompt, so it should be there within a second.
    Task("compliance", 0.5, answer_pending, runs_in=_onex_worker),
    Task(
        "outbox",
        outbox.RENEW_SECONDS,
        outbox.keep_switch,
        runs_in=lambda s: _worker(s) or s.kafka_bootstrap_servers,
    ),
)
