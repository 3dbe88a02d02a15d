"""How much of a transcript a stop reads."""

import pytest

from tenure.hook import catching_up
from tests.transcripts import Codex


@pytest.fixture
def commands_in(tmp_path):
    """Saves the text as the transcript, and returns the commands that a stop then finds."""

    def stop(text):
        (tmp_path / "rollout.jsonl").write_text(text)
        events = []
        catching_up.catch_up(str(tmp_path), str(tmp_path / "rollout.jsonl"), events.extend)
        return [event["data"]["command"] for event in events]

    return stop


def text_of(transcript):
    return "".join(transcript.lines())


def test_a_line_that_is_half_written_is_read_when_it_is_whole(commands_in):
    text = text_of(Codex().run("make a").run("make b"))
    assert commands_in(text[:-20]) == ["make a"]
    assert commands_in(text) == ["make b"]
    assert commands_in(text) == []


def test_a_file_that_was_written_anew_is_read_from_its_start(commands_in):
    commands_in(text_of(Codex().run("make a").run("make b")))
    assert commands_in(text_of(Codex().run("make c"))) == ["make c"]


@pytest.mark.parametrize(("spare", "read"), [(1_000, ["make a", "make b"]), (0, ["make b"])])
def test_only_the_end_of_a_long_transcript_is_read(spare, read, commands_in):
    padding = "x" * (catching_up.MAX_NEW_BYTES - spare - 500)
    transcript = Codex().run("make a").add("world_state", text=padding[:-400]).run("make b")
    assert commands_in(text_of(transcript)) == read


@pytest.mark.parametrize(("spare", "read"), [(1_000, ["serve"]), (0, [])])
def test_an_open_call_is_waited_for_only_so_long(spare, read, commands_in):
    padding = "x" * (catching_up.MAX_REREAD_BYTES - spare)
    transcript = Codex().call("open", cmd="serve").add("world_state", text=padding)
    assert commands_in(text_of(transcript)) == []
    assert commands_in(text_of(transcript.exited("open", 1))) == read
