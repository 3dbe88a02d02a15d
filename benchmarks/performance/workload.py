"""Made-up sessions. All of it is seeded, so that two runs do the same work."""

import json
import random
from datetime import timedelta
from functools import cache
from itertools import count

from tests.support import ended, injected, ran
from tests.transcripts import START, ClaudeCode

PATTERNS_PER_OUTCOME = 5
_TURN = timedelta(minutes=1)

_WORDS = ["rates", "invoice", "parcel", "cache", "queue", "schema", "deploy", "retry", "export"]
# Each command, with a line of what it prints.
_COMMANDS = {
    "uv run pytest -q tests/test_{a}.py": "tests/test_{a}.py::test_{b}_of_{n} PASSED    [ {n}%]",
    "git log --oneline -- src/{a}": "{sha} Keep the {a} of a {b} when the key changes (#{n})",
    "grep -rn {a} src | head -{n}": "src/shop/{b}/{a}_store.py:{n}:    {a} = load_{b}(token, {n})",
    "ls -l src/{a}": "-rw-r--r-- 1 dev staff {n} Mar  2 09:00 {a}_{b}.py",
    "sed -n 1,{n}p src/{a}/{b}.py": '    if {a}.get("{b}") is None:  # see https://example.com/{n}',
    "make build-{a}": "go: downloading example.com/{a}/{b} v1.{n}.0",
}
_SECRET = "DATABASE_URL=postgres://shop:{sha}Zq@db.example/{a}\n"
# The share of commands that print a secret, and of sessions that fail.
_LEAKS, _FAILURES = 0.02, 0.2


def _words(chance):
    a, b = chance.sample(_WORDS, 2)
    return {"a": a, "b": b, "n": chance.randrange(10, 100), "sha": chance.randbytes(4).hex()}


@cache
def _lines_like(line):
    chance = random.Random(line)
    return [line.format(**_words(chance)) + "\n" for _ in range(1000)]


def command_and_output(chance, size):
    command, line = chance.choice(list(_COMMANDS.items()))
    output = _SECRET.format(**_words(chance)) if chance.random() < _LEAKS else ""
    while len(output) < size:
        output += chance.choice(_lines_like(line))
    return command.format(**_words(chance)), output[:size]


def commands(name, at_once=50, length=100, projects=10):
    """Events of 1 KB without end, from so many sessions at once, each of so many commands."""
    chance = random.Random(name)
    for n in count():
        session = f"{name}-{n // (at_once * length)}-{n % at_once}"
        command, output = command_and_output(chance, 700)
        yield ran(session, command, 0, output, cwd="/work/api", project=f"acme/{n % projects}")


def outcomes(name, pattern_ids):
    """Sessions without end, each as two events: what it was given, and how it went."""
    chance = random.Random(name)
    for n in count():
        given = chance.sample(pattern_ids, PATTERNS_PER_OUTCOME)
        outcome = "failed" if chance.random() < _FAILURES else "success"
        yield injected(f"{name}-{n}", *given), ended(f"{name}-{n}", outcome)


def write_transcript(path, session, size):
    """A Claude Code file in the proportions of 373 real ones: for each event, 16 KB in 5 lines."""
    chance = random.Random(session)
    with path.open("w") as file:
        for turn in count():
            if file.tell() >= size:
                return
            # A builder's ids begin with its session's name, and its clock starts afresh.
            transcript = ClaudeCode(f"{session}-{turn}")
            _turn(transcript, chance)
            stamp = {"sessionId": session, "timestamp": (START + turn * _TURN).isoformat()}
            file.writelines(json.dumps(record | stamp) + "\n" for record in transcript.records)


def _turn(transcript, chance):
    """A prompt, five commands and five files read. Events keep about 1 KB of text each."""
    transcript.say("Why does the {a} differ from the {b} after step {n}?".format(**_words(chance)))
    usage = {f"{word}_tokens": {"read": 1, "written": 1} for word in _WORDS}
    for _ in range(5):
        command, output = command_and_output(chance, 2_000)
        path = "/nowhere/shop/src/{a}/{b}.py".format(**_words(chance))
        for kind in ("thinking", "text") * 4:
            block = {"type": kind, kind: output[:600]}
            transcript.add("assistant", message={"content": [block], "usage": usage})
        transcript.use("Bash", output, details={"stdout": output}, command=command)
        transcript.use("Read", 5 * output, details={"content": 4 * output}, file_path=path)
