"""Finds secrets in text."""

import re

Span = tuple[int, int]

_RULE = (
    r"(?i)(?:password|secret|token|api_?key)[\"']?\s?[=:]\s?[\"']?(?P<a>[\w+/.-]{8,})"
    r"|bearer (?P<b>[\w+/.=-]{8,})|://[^\s:/]{0,99}:(?P<c>[^\s@/]{1,99})@"
    r"|(?P<d>(?:gh[pousr]_|\bsk-|AKIA|eyJ)[\w.-]{16,})"
)


def find_secrets(text: str) -> list[Span]:
    return [match.span(match.lastgroup or 0) for match in re.finditer(_RULE, text, re.ASCII)]
