"""Replay public histories, learning from the first half of each project and scoring the second.

uv run python -m benchmarks.replay SESSIONS OUT [--only SOURCE ...] [--patterns]

SESSIONS holds one folder for each source; docs/replay.md names them. Each source's report is kept
in OUT and is not made again, so delete it to measure afresh.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import vorflux
from tenure.cli.transcript_files import Reading, find_files, read_files
from tenure.text import digest

Json = dict[str, Any]

PEOPLE = {
    "entire-cli": "entireio/cli",
    "context-evaluator": "PackmindHub/context-evaluator",
    "git-sync": "entireio/git-sync",
}
# The same tasks are in each, so they are replayed apart.
RUNS = ("swebench-mini-swe-agent", "swebench-vorflux")
RATES = (
    "sessions_told_a_check_they_ran",
    "repeated_failures_answered",
    "new_errors_given_a_fix",
    "companions_not_yet_edited",
)


def folder_of(source: str, sessions: Path, out: Path) -> Path:
    if source != "swebench-vorflux":
        return sessions / source
    if not (out / source).exists():
        vorflux.convert(sessions / source, out / source)
    return out / source


def replay(source: str, folder: Path, out: Path) -> list[Json]:
    report = out / f"{source}.json"
    if not report.exists():
        project = ["--project", PEOPLE[source]] if source in PEOPLE else []
        command = [sys.executable, "-m", "tenure", "replay", str(folder), "--split", "--json"]
        report.write_bytes(subprocess.check_output([*command, *project]))
    projects: list[Json] = json.loads(report.read_bytes())["projects"]
    return projects


def rates_of(score: Json) -> Iterator[tuple[str, Json]]:
    yield from ((name, score[name]) for name in RATES)
    for kind, result in score["kinds"].items():
        yield from ((f"{kind} {name}", result[name]) for name in ("coverage", "precision"))


def print_scores(title: str, projects: list[Json]) -> None:
    """The projects pooled, with a column for Tenure and for each baseline."""
    advisers = list(projects[0]["scores"])
    print(f"\n{title}: {sum(p['sessions_scored'] for p in projects)} sessions scored")
    print(" " * 32, *(f"{adviser:>16}" for adviser in advisers))
    rates = {a: [dict(rates_of(p["scores"][a])) for p in projects] for a in advisers}
    for name in rates["tenure"][0]:
        sums = [[sum(r[name][part] for r in rates[a]) for part in ("hits", "n")] for a in advisers]
        if any(hits for hits, _ in sums) or name in RATES:
            cells = (f"{hits}/{n} {hits / n:4.0%}" if n else "-" for hits, n in sums)
            print(f"{name:32}", *(f"{cell:>16}" for cell in cells))
    kinds = [[k for p in projects for k in p["scores"][a]["kinds"].values()] for a in advisers]
    print(f"{'tokens':32}", *(f"{sum(k['tokens'] for k in each):16}" for each in kinds))
    for project in projects if len(projects) == 1 else ():
        for error, count in project["scores"]["tenure"]["unanswered"].items():
            print(f"  unanswered {count} times: {error[:120]!r}")


def print_patterns(source: str, folder: Path, projects: list[Json]) -> None:
    """One line of JSON for each served pattern, with the events of its three latest sessions."""
    reading = Reading()
    events = read_files(find_files([folder], reading), PEOPLE.get(source), reading, lambda _: None)
    shown = {str(digest(event["source"], event["id"])): _brief(event["data"]) for event in events}
    for project in projects:
        for pattern in project["patterns"]:
            fields = ("project_scope", "kind", "pattern_signature", "recurrence_count")
            evidence = [[shown.get(k) for k in s["event_keys"]] for s in pattern["sources"][:3]]
            row = {"source": source, **{name: pattern[name] for name in fields}}
            print(json.dumps(row | {"agreement": pattern["label_agreement"], "evidence": evidence}))


def _brief(data: Json) -> Json:
    brief = {k: data[k] for k in ("command", "exit_code", "path", "text") if k in data}
    brief |= {"output": data["output"][-300:]} if data.get("output") else {}
    return {k: v[:300] if isinstance(v, str) else v for k, v in brief.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*PEOPLE, *RUNS], default=[*PEOPLE, *RUNS])
    parser.add_argument("--patterns", action="store_true", help="Print what was served instead.")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    pooled = []
    for source in options.only:
        folder = folder_of(source, options.sessions, options.out)
        projects = replay(source, folder, options.out)
        pooled += projects
        if options.patterns:
            print_patterns(source, folder, projects)
            continue
        for project in projects:
            print_scores(f"{source}, {project['project']}", [project])
    if not options.patterns:
        print_scores("Pooled", pooled)


if __name__ == "__main__":
    main()
