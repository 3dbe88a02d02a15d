"""The `mistake` miner for other tools: a path that is not there, or an input that is refused."""

import json
import posixpath
import re

from tenure.core.checks import literally
from tenure.learning.checks.calls import Call, Turn
from tenure.learning.checks.globs import names_tool
from tenure.learning.miners.proposals import Proposals, mistake, quoted
from tenure.learning.places import stem_of
from tenure.learning.sightings import Sighting

# The way round comes at once, or after a look or two.
MAX_TRIES = 4
# Folders that are remembered to exist. A session that sees more is exploring, not guessing.
MAX_FOLDERS = 2_000

_ABSENT = "not exist|no such file|not found|no files found"
_REFUSED = "unknown|not found|invalid|no such|not exist|not (a )?valid|unrecogni[sz]ed|unsupported"
# Hosts' own tools. A path that a server's tool misses may be in some other repository.
_READERS = ("Read", "read_file")
_LISTERS = ("Glob", "LS", "list", "list_dir*")
_LOOKERS = (*_READERS, *_LISTERS, "Grep", "grep_*", "search_file_content")
_EDITORS = ("*Edit", "edit_file", "*patch", "Write", "write_file", "*replace*")
_PATH = re.compile(r"(?!.*REDACTED)[\w.@/+-]{3,160}")
# A name from a fixed set, unlike an id, a path or a sentence.
_CHOICE = re.compile(r"[^\W\d](?:[^\W\d]|[ :.-]){1,39}")


class ToolMistakeMiner:
    def __init__(self) -> None:
        self._proposals = Proposals()
        self._existing: set[str] = set()
        self._open: list[tuple[int, Call]] = []
        self._calls = 0

    def see(self, seen: Call | Turn) -> None:
        if not isinstance(seen, Call) or seen.rejected or seen.line:
            return
        self._calls += 1
        self._proposals.withdraw_if_it_works(seen)
        path = seen.edited or _path_of(seen)
        if not seen.output:
            self._succeeded(seen, path)
        elif path and re.search(_ABSENT, seen.output, re.IGNORECASE):
            if names_tool(_LOOKERS, seen.tool):
                self._missed(seen, path)
        elif seen.failed and not path and not names_tool(_EDITORS, seen.tool):
            self._open.append((self._calls, seen))
            for key, value in _choices(seen).items():
                self._proposals.add(_refused(seen, key, value, None, must_be_named=True))

    def sightings(self) -> list[Sighting]:
        # A file that the session went on to make, or a folder in which it found another, is there.
        found = self._proposals.sightings()
        return [s for s in found if s.trigger_key.partition(":path ")[2] not in self._existing]

    def _missed(self, call: Call, path: str) -> None:
        self._open.append((self._calls, call))
        # A search may find nothing in a folder that is there. Its backtest then shows that.
        for each in (path, posixpath.dirname(path) * bool(call.failed)):
            self._proposals.add(_absent(call, each, None) if "/" in each or each == path else None)

    def _succeeded(self, call: Call, path: str) -> None:
        folder = path
        while folder and folder not in self._existing and len(self._existing) < MAX_FOLDERS:
            self._existing.add(folder)
            folder = posixpath.dirname(folder)
        self._open = [each for each in self._open if self._calls - each[0] <= MAX_TRIES]
        for entry in [each for each in self._open if _is_same_tool(each[1], call)]:
            failed = entry[1]
            if not (missing := _path_of(failed)):
                self._proposals.add(_corrected(failed, call))
                self._open.remove(entry)
            elif names_tool(_READERS, call.tool) and stem_of(missing) == stem_of(path):
                self._proposals.add(_absent(failed, missing, path) if missing != path else None)


def _is_same_tool(failed: Call, passed: Call) -> bool:
    """A read that fails keeps its host's name for the tool."""
    return failed.tool == passed.tool or all(names_tool(_READERS, c.tool) for c in (failed, passed))


def _path_of(call: Call) -> str:
    return call.looked_at if _PATH.fullmatch(call.looked_at) else ""


def _absent(call: Call, path: str, found_at: str | None) -> Sighting | None:
    # Searches that find nothing are too common to propose a rule, unless they name a folder.
    if not (call.failed or "/" in path):
        return None
    check = {"on": {"tool": _LOOKERS}, "path": path, "fail": _ABSENT}
    ending = f"read `{found_at}` instead" if found_at else "do not look for it"
    advice = f"There is no `{path}`; {ending}."
    if not (call.failed or names_tool(_LISTERS, call.tool)):  # It may be there, with no such text.
        advice = f"Searches in `{path}` keep finding nothing; look elsewhere."
    return mistake(call, f"path {path}", check, advice, found_at)


def _choices(call: Call) -> dict[str, str]:
    return {
        key: value
        for key, value in call.arguments.items()
        if isinstance(value, str) and _CHOICE.fullmatch(value) and re.fullmatch(r"\w{1,40}", key)
    }


def _pair(key: str, value: str) -> str:
    return json.dumps({key: value}, ensure_ascii=False)[1:-1]


def _refused(
    call: Call, key: str, value: str, instead: str | None, *, must_be_named: bool
) -> Sighting | None:
    line = call.output.strip().partition("\n")[0]
    if must_be_named and not (value in line and re.search(_REFUSED, line, re.IGNORECASE)):
        return None
    check = {"on": {"tool": call.tool}, "match": literally(_pair(key, value)), "fail": "."}
    way = instead and f"use `{instead}` instead"
    advice = f'`{call.tool}` with {key} `{value}` fails here with "{quoted(line)}"; '
    ending = way or "do without it"
    return mistake(call, f"{call.tool} {key} {value}", check, f"{advice}{ending}.", way)


def _corrected(failed: Call, passed: Call) -> Sighting | None:
    """The one choice that the call which went through had changed, dropped or added."""
    old, new = _choices(failed), _choices(passed)
    changed = [key for key in old if old[key] != new.get(key)]
    added = [key for key in passed.arguments if key not in failed.arguments]
    if len(changed) == 1:
        [key] = changed
        return _refused(failed, key, old[key], new.get(key), must_be_named=len(old) == 1)
    if changed or len(added) != 1 or not re.fullmatch(r"\w{1,40}", added[0]):
        return None
    [key], line = added, quoted(failed.output.strip().partition("\n")[0])
    check = {"on": {"tool": failed.tool}, "unless": f'"{key}": ', "fail": "."}
    way = f"give it `{key}`" + (f", such as `{new[key]}`" if key in new else "")
    advice = f'`{failed.tool}` fails here with "{line}"; {way}.'
    return mistake(failed, f"{failed.tool} {key}", check, advice, way)
