"""The quick tests that spare a line the slow expressions let through all that those would find."""

import posixpath
import random
import re
from re import _parser

import pytest

from benchmarks.regexes import _pieces
from tenure.learning import error_signatures
from tenure.learning.checks import globs
from tenure.learning.miners import blame
from tenure.learning.places import Checkout
from tenure.learning.shell.spellings import commands_in


def matching(pattern):
    chance, tree = random.Random(0), _parser.parse(pattern.pattern)
    found = set(filter(pattern.search, ("".join(_pieces(tree, chance)) for _ in range(300))))
    assert len(found) > 5
    return found


def test_no_verdict_is_passed_over():
    assert all(map(error_signatures._is_verdict, matching(error_signatures._VERDICT)))


@pytest.mark.parametrize("pattern", [*blame._FLAGS, *blame._SUBCOMMANDS, blame._NO_PROGRAM])
def test_no_usage_error_is_passed_over(pattern):
    assert all(blame._OF_USAGE.search(text.lower()) for text in matching(pattern))


@pytest.mark.parametrize("noise", [error_signatures._SPEAKER, error_signatures._ESCAPES])
def test_every_speaker_and_escape_is_taken_off_a_line(noise):
    for text in matching(noise):
        for line in f"{text}it broke".splitlines():
            clean = error_signatures._ESCAPES.sub("", line).strip()
            expected = [error_signatures._SPEAKER.sub("", clean)] if clean else []
            assert error_signatures._lines(line) == expected


def test_a_line_is_parsed_for_every_command_that_it_runs():
    chance, named = random.Random(0), 0
    before = ["", "x;", "x&&", "x|", "(", "A=b ", "sudo ", "uv run ", "x -- ", "if x;then ", "x\n"]
    around = ["%s", "sh -c '%s'", 'bash -lc "%s"', "cmd /c %s", "x $(%s)", "x `%s`", "{ %s;}"]
    programs = ["go", "./go", "/bin/go", "'go'", '"go"', "go.exe", r"C:\bin\go.CMD", "./.ci/go"]
    after = ["", " test", "\ttest", ";x", "|x", ">x", " -C x test", ")"]
    for _ in range(500):
        line = chance.choice(around) % "".join(map(chance.choice, (before, programs, after)))
        for prefix in ("go", "go test", "./go", ".ci/go", "g*", "*o test", "A=b"):
            if any(globs.names_command([prefix], step) for step in commands_in(line)):
                named += 1
                assert globs.may_name([prefix], line), (prefix, line)
    assert named > 500
    assert not globs.may_name(["go"], "gofmt -l main.go")


def test_a_path_within_the_root_is_given_from_the_root():
    chance = random.Random(0)
    for _ in range(500):
        root = chance.choice(["/", "//", "/a", "/a/", "//a", "/a/a", "C:\\a"])
        below = "/".join(chance.choices(["a", "aa", "b.c", ".", ""], k=chance.randrange(4)))
        checkout = Checkout("example.com/shop")
        checkout.visit(root, root)
        expected = posixpath.normpath(re.sub("^/+", "", below))
        assert checkout.path(root, f"./{below}") == expected
