"""Tells which rules a text could match at all. For most texts, that is none."""

import re
from collections.abc import Callable, Iterable

from tenure.capture.secret_formats import Span

TYPE_CHECKING = False  # spares the hook the import of typing
if TYPE_CHECKING:
    from typing import Any

# It is given a text, and the same text in lower case.
Rule = Callable[[str, str], Iterable[Span]]


class Sieve:
    """Each rule has a keyword, which all its matches hold in one case or another.

    It may also have a hint: a narrower expression for RE2, which all its matches hold too.
    """

    def __init__(self, rules: Iterable[tuple[str, str, Rule]]) -> None:
        self._rules = [(keyword.lower(), hint, rule) for keyword, hint, rule in rules]
        self._hints: Any = None

    def search_with(self, hints: "Any") -> None:
        """Given an empty `re2.Set`, read a text once, and not once for each keyword.

        The hook does without: it would take longer to load RE2 than to search its few texts.
        """
        for keyword, hint, _ in self._rules:
            hints.Add(hint or f"(?i){re.escape(keyword)}")
        hints.Add("^")  # RE2 reports a failure as no match, and this tells the two apart.
        hints.Compile()
        self._hints = hints

    def rules_for(self, text: str) -> list[Rule]:
        if self._hints and (found := self._hints.Match(text.encode(errors="replace"))):
            found.remove(len(self._rules))
            return [self._rules[number][2] for number in found]
        folded = text.lower()
        return [rule for keyword, _, rule in self._rules if keyword in folded]
