"""Convert Vorflux's SWE-bench trajectories to Tenure's JSONL events.

uv run python -m benchmarks.vorflux TRAJECTORIES OUT
"""

import argparse
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tenure.capture.transcripts.session import shortened

Json = dict[str, Any]

# The tasks ran side by side. They are laid end to end, in the order of their issue numbers.
START = datetime(2026, 1, 1, tzinfo=UTC)
TASK_GAP = timedelta(hours=1)
_FILE_TOOLS = {"read_text_file": "read", "edit_file": "edit", "write_file": "edit"}


def convert(source: Path, out: Path) -> None:
    """Write one file of events for each `owner__repository-NUMBER.json` under the source."""
    tasks = sorted(source.rglob("*__*-*.json"), key=lambda p: int(p.stem.rpartition("-")[2]))
    for number, path in enumerate(tasks):
        project = path.stem.rpartition("-")[0].replace("__", "/")
        steps = _steps(json.loads(path.read_bytes())["trajectory"])
        events = (
            {
                "specversion": "1.0",
                "source": "vorflux",
                "id": f"{path.stem}:{n}",
                "type": kind,
                "time": (START + number * TASK_GAP + timedelta(seconds=n)).isoformat(),
                "data": {"session_id": path.stem, "project": project, **data},
            }
            for n, (kind, data) in enumerate(steps)
        )
        target = out / path.parent.name / f"{path.stem}.jsonl"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text("".join(json.dumps(event) + "\n" for event in events))


def _steps(trajectory: list[Json]) -> Iterator[tuple[str, Json]]:
    for entry in trajectory:
        tool, arguments, result = entry.get("tool"), entry.get("arguments"), entry.get("result")
        if not isinstance(arguments, dict):
            continue
        if tool in _FILE_TOOLS and "filePath" in arguments:
            touch = {"path": arguments["filePath"], "action": _FILE_TOOLS[tool]}
            yield "tenure.file.touched", touch
        elif tool == "bash_execute" and "command" in arguments:
            streams = result if isinstance(result, dict) else {"stdout": result}
            output = "\n".join(filter(None, [streams.get("stdout"), streams.get("stderr")]))
            run = {"exit_code": streams.get("exitCode"), "output": shortened(output)}
            yield "tenure.command.ran", {"command": arguments["command"], **run}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    convert(**vars(parser.parse_args()))
