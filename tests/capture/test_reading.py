import io
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.capture.transcripts import reading
from tenure.capture.transcripts.reading import MAX_OPENING_LINES, Transcript, lines_of
from tenure.capture.transcripts.session import MAX_OPEN_CALLS, MAX_REMEMBERED, MAX_TEXT_CHARS
from tests.transcripts import ClaudeCode, Codex

both_hosts = pytest.mark.parametrize("host", [ClaudeCode, Codex])


@both_hosts
def test_damaged_lines_are_counted_and_cost_only_themselves(host):
    session = host().say("test it").run("make")
    odd = json.dumps({**session.records[-1], "message": 7, "payload": {}}) + "\n"
    first, *rest = session.lines()
    transcript = Transcript()
    lines = [first, "\n", "{oops\n", "[1]\n", "[" * 100_000 + "\n", odd, *rest, '{"type": "us']
    assert list(transcript.events(lines)) == session.read()
    assert transcript.skipped == {
        "broken lines": 3,
        "records of an unknown shape": 1,
        "cut-off last lines": 1,
    }


@both_hosts
def test_reading_only_the_new_turns_gives_the_same_events(host):
    session = host().say("one").run("make")
    known, seen = len(session.records), len(session.read())
    lines = session.say("two").run("make lint").lines()
    events = list(Transcript().events([lines[0], *lines[known:]]))
    assert events[-2:] == session.read()[seen:]
    assert all(event in session.read() for event in events)


@both_hosts
def test_a_huge_output_keeps_its_ends_and_is_valid_text(host):
    whole = "x" * MAX_TEXT_CHARS
    session = host().run("a", whole).run("b", "first \ud83d\n" + "line\n" * 50_000 + "error", 1)
    [(kept,), (cut,)] = session.fields("tenure.command.ran", "output")
    assert kept == whole
    assert len(cut) <= MAX_TEXT_CHARS
    assert cut.startswith("first ?\n") and cut.endswith("error")


@pytest.mark.parametrize(("others", "paired"), [(MAX_OPEN_CALLS - 1, 1), (MAX_OPEN_CALLS, 0)])
def test_only_so_many_calls_wait_for_their_results(others, paired):
    session = ClaudeCode()
    for number in range(others + 1):
        session.call(str(number), "Bash", command="make")
    assert len(session.result("0").commands()) == paired


def test_only_so_many_ids_are_remembered():
    transcript = Transcript()
    list(transcript.events(Codex().lines()))
    session = transcript.session
    assert all(session.is_new(number) for number in range(MAX_REMEMBERED))
    assert session.has_seen(0)
    assert session.is_new("one more")
    assert not session.has_seen(0) and session.has_seen(MAX_REMEMBERED - 1)


@pytest.mark.parametrize(("opening", "found"), [(MAX_OPENING_LINES - 1, 1), (MAX_OPENING_LINES, 0)])
def test_a_file_that_shows_no_host_early_is_left_unread(opening, found):
    lines = ['{"type": "summary"}\n'] * opening + ClaudeCode().say("hello").lines()
    assert len(list(Transcript().events(lines))) == found


def test_an_over_long_line_is_skipped_whole(monkeypatch):
    lines = ClaudeCode().say("fits").say("fits!").say("x" * 2_000).say("last").lines()
    monkeypatch.setattr(reading, "MAX_LINE_CHARS", len(lines[0]))
    transcript = Transcript()
    events = transcript.events(lines_of(io.StringIO("".join(lines))))
    assert [event["data"]["text"] for event in events] == ["fits", "last"]
    assert transcript.skipped == {"over-long lines": 2}


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@both_hosts
@settings(derandomize=True, max_examples=300, deadline=None)
@given(data=st.data())
def test_any_field_may_hold_anything(host, data):
    session = host().say("test it").run("make", "no rule", 2).run("make all")
    holder, key = data.draw(st.sampled_from(list(places_in(session.records))))
    holder[key] = data.draw(st.sampled_from([None, 7, "", "\0\ud800", [], [7], {}, {"text": 7}]))
    for event in session.read():
        json.dumps(event, ensure_ascii=False).encode()
        assert event["data"]["session_id"] and event["data"]["project"] and event["time"]


def test_the_readers_import_nothing_slow():
    slow = "{'typing', 'dataclasses', 'pathlib', 'pydantic'}"
    code = (
        "import sys; before = set(sys.modules); import tenure.capture.transcripts.reading;"
        f"print(sorted({slow} & (set(sys.modules) - before)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
