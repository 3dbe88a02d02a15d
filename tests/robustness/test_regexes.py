"""Python before 3.11.5, such as Debian 12's, misreads a possessive repeat of a group.

It keeps the text that the last, failed try had read. A last alternative that fails at once, `(?!)`,
makes it give that text back.
"""

import re
from re import _parser

from benchmarks.regexes import uses

ONE_CHARACTER = {_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN}
FAILS_AT_ONCE = repr(_parser.parse("(?!)"))


def is_safe(body):
    (operation, argument), *more = body
    ends_in_failure = operation is _parser.BRANCH and repr(argument[1][-1]) == FAILS_AT_ONCE
    return not more and (operation in ONE_CHARACTER or ends_in_failure)


def is_misread(tree):
    match tree:
        case (_parser.POSSESSIVE_REPEAT, (_, _, body)) if not is_safe(body):
            return True
        case _parser.SubPattern() | tuple() | list():
            return any(map(is_misread, tree))
    return False


def misread(pattern):
    return is_misread(_parser.parse(pattern.pattern, pattern.flags))


def test_every_expression_means_the_same_in_every_python_that_we_support():
    assert misread(re.compile('x|(a(?:(?!").)*+)'))
    assert not misread(re.compile('x|(a(?:(?!").|(?!))*+)'))
    found = list(uses())
    assert len(found) > 200
    assert [use.where for use in found if misread(use.pattern)] == []
