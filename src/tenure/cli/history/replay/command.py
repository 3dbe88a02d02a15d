"""`tenure replay`: what Tenure would have done for a history, tried in a scratch database."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from tenure.cli.connection import Api, api_at
from tenure.cli.history.batching import batches
from tenure.cli.options import FileUnder, Json, project_named
from tenure.cli.output import print_patterns, print_table
from tenure.core.errors import TenureError
from tenure.core.settings import Settings

_APPROVAL = {"actor": "replay", "reason": "--approve"}
_HEADLINES = {
    "sessions_told_a_check_they_ran": "sessions told a command that they ran",
    "repeated_failures_answered": "repeated failures given their cure",
    "new_errors_given_a_fix": "new errors given a fix (fewer is better)",
}


def replay(
    paths: Annotated[
        list[Path],
        typer.Argument(
            help="Whatever `tenure import` reads.",
            metavar="PATH",
            readable=False,
            show_default=False,
        ),
    ],
    project: FileUnder = None,
    split: Annotated[
        bool,
        typer.Option("--split", help="Learn from the first half only, and score the second."),
    ] = False,
    approve: Annotated[
        bool,
        typer.Option("--approve", help="Approve each queued fix, as a person might have."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what Tenure would have served in past sessions, and how often it was right."""
    from tenure.cli.history.import_summary import nothing_found
    from tenure.cli.history.replay import histories, play
    from tenure.cli.history.rule_scores import RuleScore
    from tenure.cli.history.transcript_files import Reading, find_files, read_files

    project = project_named(project)
    reading = Reading()
    projects = histories(read_files(find_files(paths, reading), project, reading, lambda _: None))
    if not reading.transcripts:
        raise TenureError(nothing_found(paths, reading))
    if not projects:
        raise TenureError("These files hold no session with a project. Name one with --project.")
    with scratch_service() as api:
        learn, recall = partial(teach, api, approve=approve), partial(_recall, api)
        reports = []
        for name, sessions in projects.items():
            rules = RuleScore(name, recall)
            reports.append(
                play(
                    name, sessions, teach=learn, recall=recall, split=split, on_session=rules.judge
                )
                | {"rules": rules.report(), "patterns": list(served(api, name))}
                | {"queued": api.every_pattern(project=name, status="queued")}
            )
    if as_json:
        typer.echo(json.dumps({"projects": reports, "skipped": reading.skipped_files}, indent=2))
        return
    for report in reports:
        _print(report)
    if reading.skipped_files:
        print(f"Files that were not read: {len(reading.skipped_files)}. --json lists them.")


@contextmanager
def scratch_service() -> Iterator[Api]:
    from tenure.server.lifespan import borrowed

    with TemporaryDirectory(prefix="tenure-replay-") as home:
        # Built without reading the environment, which may name the user's database.
        settings = Settings.model_construct(home=Path(home), holdout_rate=0)
        with borrowed(settings) as address, api_at(address) as api:
            yield api


def _recall(api: Api, question: dict[str, Any]) -> Any:
    """On a busy machine one recall of thousands may miss its deadline, so it has a second try."""
    try:
        return api.post("/recall", question)
    except TenureError:
        return api.post("/recall", question)


def teach(api: Api, events: Iterable[dict[str, Any]], *, approve: bool = False) -> None:
    for batch in batches(events):
        api.post("/events", batch)
    api.post("/sweep", {})
    if approve:
        for row in api.every_pattern(status="queued"):
            if row["kind"] == "fix" and row["status"] == "candidate":
                api.post(f"/patterns/{row['id']}/approve", _APPROVAL)


def served(api: Api, project: str) -> Iterator[dict[str, Any]]:
    """Each served pattern in full, with the sessions that it came from."""
    from tenure.patterns.served import DEFAULT_MIN_CONFIDENCE

    for row in api.every_pattern(project=project, status="served"):
        # One that has lost its confidence to a rival keeps its status, but is not recalled.
        if row["confidence"] >= DEFAULT_MIN_CONFIDENCE or row["approved_by"]:
            detail = api.get(f"/patterns/{row['id']}")
            yield row | {name: detail[name] for name in ("sources", "rests")}


def _print(report: dict[str, Any]) -> None:
    scores = report["scores"]
    print(
        f"{report['project']}: scored {report['sessions_scored']} of {report['sessions']} sessions"
    )
    rows = [
        (label, *(_rate(score[name]) for score in scores.values()))
        for name, label in _HEADLINES.items()
    ]
    for kind in scores["tenure"]["kinds"]:
        results = [score["kinds"][kind] for score in scores.values()]
        for measure in ("coverage", "precision"):
            rows.append((f"{kind} {measure}", *(_rate(result[measure]) for result in results)))
        rows.append((f"{kind} tokens", *(str(result["tokens"]) for result in results)))
    print_table(("", *(name.replace("_", " ") for name in scores)), rows)
    rules = report["rules"]
    print(
        f"\nStart advice that was needed: {_rate(rules['start_advice_needed'])}"
        f" ({_rate(rules['needed_if_nothing_rested'])} if nothing rested)."
        f"\nNeeds that it still met: {_rate(rules['start_needs_kept'])}."
        f"\nCalls answered for breaking a rule: {len(rules['reminders'])}.\n"
    )
    print_patterns(report["patterns"])
    if report["queued"]:
        print("\nThese would wait for a person:")
        print_patterns(report["queued"])
    print()


def _rate(rate: dict[str, int]) -> str:
    return f"{rate['hits'] / rate['n']:.0%} of {rate['n']}" if rate["n"] else "-"
