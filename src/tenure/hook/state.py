"""The hook's private files, all in `hook/` under TENURE_HOME."""

from __future__ import annotations

import json
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tenure.capture.transcripts.session import Json

TROUBLE = "trouble.json"


class Trouble(Exception):
    """A failure in words for `tenure doctor`. They never quote the session."""


def default_home() -> str:
    """The folder that the service's settings choose, found without platformdirs."""
    if home := os.environ.get("TENURE_HOME"):
        return os.path.expanduser(home)
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser(usual), "tenure")


def path_of(home: str, name: str) -> str:
    return os.path.join(home, "hook", name)


def load(home: str, name: str) -> Json:
    """The file's object, which is empty if the file is missing or damaged."""
    try:
        with open(path_of(home, name), "rb") as file:
            content = json.load(file)
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def save(home: str, name: str, content: Json) -> None:
    """Hooks run side by side and get killed, so a file appears whole or not at all."""
    path = path_of(home, name)
    for folder in (home, path_of(home, ""), os.path.dirname(path)):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    draft = f"{path}.{os.getpid()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(json.dumps(content))
    os.replace(draft, path)


def remove(home: str, name: str) -> None:
    try:  # noqa: SIM105 (contextlib is one more import)
        os.unlink(path_of(home, name))
    except FileNotFoundError:
        pass


def names_in(home: str, folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in sorted(os.listdir(path_of(home, folder)))]
    except OSError:
        return []


def trim(home: str, folder: str, max_files: int, max_bytes: int) -> int:
    """Remove the oldest files until the rest fit, and say how many went."""
    files = []
    for name in names_in(home, folder):
        try:
            stat = os.stat(path_of(home, name))
        except FileNotFoundError:  # another hook was quicker
            continue
        files.append((stat.st_mtime_ns, name, stat.st_size))
    size = removed = 0
    for count, (_, name, file_size) in enumerate(sorted(files, reverse=True), 1):
        size += file_size
        if count > max_files or size > max_bytes:
            remove(home, name)
            removed += 1
    return removed


def note_trouble(home: str, error: Exception) -> None:
    """Keep the latest failure for `tenure doctor`, since the hook may not show it to anyone."""
    if isinstance(error, Trouble):
        reason = str(error)
    elif isinstance(error, TimeoutError):
        reason = "it ran out of time"
    elif isinstance(error, OSError):
        reason = f"it could not use a file: {error.strerror}"
    else:  # The message could hold a secret from the payload.
        reason = f"it met a payload or an answer of an unknown shape ({type(error).__name__})"
    try:  # noqa: SIM105
        save(home, TROUBLE, {"at": time.time(), "reason": reason})
    except OSError:
        pass
