"""An import reads a line exactly as the hook does."""

import pytest

from tenure.capture.transcripts.reading import Transcript
from tenure.cli.history.formats.quick_json import QuickTranscript

VALUES = [
    *(r'"\ud83d"', r'"\ud83d\ude42"', '"\ud83d"', r'"\u0000"', '"\t"', r'"\x"', '"open'),
    *("NaN", "-Infinity", "-NaN", "1e999", "-0", "-0.0", "0.1e-320", "01", "1.", str(2**64)),
    *("9" * 4300, "-" + "9" * 4300, "9" * 4301, "[" * 300 + "]" * 300, "[" * 100_000),
    *('{"a": 1, "b": 2, "a": 3}', "[1,]", "1} {"),
]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_both_parsers_give_the_same_record_or_skip_it_alike(value):
    line, quick, plain = f'{{"value": {value}}}\n', QuickTranscript(), Transcript()
    assert repr(quick._parse(line)) == repr(plain._parse(line))
    assert quick.skipped == plain.skipped
