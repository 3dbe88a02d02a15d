"""`tenure import`: learn from the transcripts that agents have already written."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure.cli.connection import Api, connect, load_service
from tenure.cli.ignored import ignored_here
from tenure.cli.options import FileUnder, Json, project_named
from tenure.core import cores, signals
from tenure.core.errors import Forbidden, TenureError

if TYPE_CHECKING:
    from rich.progress import Progress

    from tenure.cli.history.batching import Parcel
    from tenure.cli.history.transcript_files import Reading

# The summary is a first look. `tenure patterns list` has the rest.
MAX_PATTERNS_PER_PROJECT = 10
# Each searches a repository, which takes a second or two. The busiest projects come first.
MAX_CHECKUPS = 5
# The service redacts one while Postgres stores the other.
MAX_BATCHES_UNDER_WAY = 2


def import_transcripts(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Transcripts, or folders of them. Default: where the agents keep theirs.",
            metavar="PATH",
            readable=False,
            show_default=False,
        ),
    ] = None,
    project: FileUnder = None,
    omniintelligence: Annotated[
        str | None,
        typer.Option(
            metavar="DSN", help="Instead, take over the patterns in this OmniIntelligence database."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Read and count, but store nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Learn from coding agents' transcripts, trajectories or Tenure's events. Safe to repeat."""
    from tenure.cli.history.import_summary import describe, nothing_found, summarise
    from tenure.cli.history.reader_process import is_much, read_aside
    from tenure.cli.history.transcript_files import Reading, find_files, usual_folders

    project = project_named(project)
    if omniintelligence is not None:
        from tenure.cli.history.omniintelligence import import_omniintelligence

        if paths:
            raise TenureError("Give either paths or --omniintelligence.")
        return import_omniintelligence(omniintelligence, project, dry_run, as_json)
    reading = Reading()
    files = find_files(paths or [path for path in usual_folders() if path.exists()], reading)
    stored, bar = None, _progress_bar()
    task = bar.add_task("Reading", total=sum(files.values()))
    with ExitStack() as stack:
        batches = stack.enter_context(
            read_aside(
                files, project, reading, lambda n: bar.update(task, completed=n), ignored_here()
            )
        )
        starts_a_service = bool(files) and not dry_run and load_service()
        if starts_a_service and is_much(files):
            stack.enter_context(cores.kept_ready())
        # These come last: a fork would copy the handlers, and is unsafe beside the bar's thread.
        stack.enter_context(signals.unwinding())
        stack.enter_context(bar)
        if dry_run:
            for _ in batches:
                pass
        elif first := next(batches, None):  # with nothing to store, start no database
            stored = _store(chain([first], batches), reading, bar, follow=project is None)
    if not reading.transcripts:
        raise TenureError(nothing_found(paths or usual_folders(), reading))
    summary = summarise(reading, stored, dry_run=dry_run)
    # JSON is escaped to ASCII here, since a file's name need not be valid Unicode.
    typer.echo(json.dumps(summary, indent=2) if as_json else describe(summary))


def _progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def _store(
    batches: Iterable["Parcel"], reading: "Reading", bar: "Progress", *, follow: bool
) -> dict[str, Any]:
    """Send the events, let the service learn from them, and ask what it now serves."""
    from tenure.cli.checkup.command import after_import

    accepted = duplicates = 0
    rejected: Counter[str] = Counter()
    with connect() as api:
        # First, so that events which are stored under an old name meet their copies.
        reports = reading.survey.reports(ignored_here().covers) if follow else ()
        followed = [api.post("/projects/names", report) for report in reports]
        for receipt in _receipts(api, batches):
            accepted += receipt["accepted"]
            duplicates += receipt["duplicates"]
            rejected.update(refusal["reason"] for refusal in receipt["rejected"])
        bar.add_task("Learning", total=None)
        still_learning = not _learn_now(api)
        now = {old: p["project"] for p in api.get("/projects")["projects"] for old in p["aliases"]}
        for old in now.keys() & reading.projects.keys():
            reading.projects[now[old]] += reading.projects.pop(old)
        learned = [_learned(api, project) for project, _ in reading.projects.most_common()]
        for each in learned[:MAX_CHECKUPS]:
            each["checkup"] = after_import(api, each["project"], reading.roots)
    return {
        "accepted": accepted,
        "duplicates": duplicates,
        "rejected": rejected,
        "learned": learned,
        "still_learning": still_learning,
        **{
            fate: {old: answer["project"] for answer in followed for old in answer[fate]}
            for fate in ("merged", "not_merged")
        },
    }


def _learn_now(api: Api) -> bool:
    """Only an admin may hurry the service. A teammate's sessions are learned in their turn."""
    try:
        api.post("/sweep", {})
    except Forbidden:
        return False
    return True


def _receipts(api: Api, batches: Iterable["Parcel"]) -> Iterator[dict[str, Any]]:
    """A batch is sent while the one before it is being stored, unless their order matters."""

    def send(body: bytes, receipt: Future[Any]) -> None:
        try:
            receipt.set_result(api.post("/events", body))
        except Exception as error:
            receipt.set_exception(error)

    sent: deque[tuple[frozenset[str], Future[Any]]] = deque()
    try:
        for body, subjects in batches:
            while len(sent) == MAX_BATCHES_UNDER_WAY or any(subjects & their for their, _ in sent):
                yield sent.popleft()[1].result()
            receipt: Future[Any] = Future()
            sent.append((subjects, receipt))
            # An executor's threads would have Ctrl-C wait for a service that is stuck.
            Thread(target=send, args=(body, receipt), daemon=True).start()
        for _, receipt in sent:
            yield receipt.result()
    except Exception:
        wait([receipt for _, receipt in sent])
        raise


def _learned(api: Api, project: str) -> dict[str, Any]:
    served = api.get("/inventory", project=project, status="served", limit=MAX_PATTERNS_PER_PROJECT)
    candidates = api.get("/inventory", project=project, status="candidate", limit=1)
    return {
        "project": project,
        "served": served["total"],
        "candidates": candidates["total"],
        "patterns": served["patterns"],
    }
