"""The `stated` miner: a person says outright that something is to hold from now on."""

import re

from tenure.core.pattern import Kind
from tenure.core.terms import subject_terms
from tenure.core.text import digest
from tenure.learning.checks.calls import Call, Turn
from tenure.learning.miners.proposals import Proposals, proposal, quoted
from tenure.learning.sightings import Sighting

# A rule is said in a sentence or two.
MAX_RULE_CHARS = 300

# Of a list that follows "From now on:". A longer one is a plan.
MAX_LISTED = 5

_FILE = (
    r"(the |your |our )?(project('s)? )?"
    r"((copilot-)?instructions(\.md)?|memory|rules|(claude|agents|gemini)\.md|\.\w{1,12}rules)"
)
# "Always" and "never" are no cues: four times in five they speak of the code being written.
_CUE = re.compile(
    r"(?i)(^|[,.;:!-] |\b(and|also|please|pls|just|but) )"
    r"(remember( (this|that|also|to)\b|[:,]| (?=we|you|i |never|always|not|don))"
    # Without a word such as "whenever", "don't forget to" is about the task in hand.
    r"|don.t forget( that|:| to(?=.{0,200}\b(always|never|every|whenever|before|after)\b)))"
    r"|\bfrom now on\b|\bfrom here on\b|\bgoing forward\b|\bas a (general )?rule\b"
    r"|^(in (the )?future|next time|for (the )?future( reference)?)\b"
    rf"|\b(add|put|save|write|note)( down)? (this|that|it|the following|a (rule|note|line))"
    rf" (to|in|into) {_FILE}|\bupdate {_FILE} to (say|note|mention)\b"
    rf"|\b(add|note) (to|in) {_FILE}( that|:)"
)
_POINTS = re.compile(r"(?i)\b(this|that|it)\b")
_SAYS_WHAT = re.compile(r"(?i)(\bthat|:) (?!(for|in|into|to|from|next|as) )\S+ \S")
_POLITENESS = re.compile(r"(?i)\b(can|could|would) (you|we)\b|\bplease\b|\b(somehow|wonder)\b")


class StatedMiner:
    def __init__(self) -> None:
        self._proposals = Proposals()
        self._before = ""

    def see(self, seen: Call | Turn) -> None:
        if not isinstance(seen, Turn):
            return
        said = seen.sentences
        for n, sentence in enumerate(said):
            for rule in self._rules(said, n) if _CUE.search(sentence) else ():
                if _terms(rule) and len(rule) <= MAX_RULE_CHARS:
                    advice = f'The user said: "{quoted(rule, MAX_RULE_CHARS)}"'
                    key = digest(*_terms(rule)).hex
                    self._proposals.add(proposal(Kind.STATED, key, advice, [seen.event]))
        self._before = " ".join(said)[: MAX_RULE_CHARS + 1]

    def sightings(self) -> list[Sighting]:
        return self._proposals.sightings()

    def _rules(self, said: list[str], n: int) -> list[str]:
        """What the sentence at this place lays down."""
        sentence, rest = said[n], said[n + 1 :]
        if sentence.endswith("?") and re.match(r"(?i)(and |also,? )?remember", sentence):
            return []  # "Remember that bug?"
        is_bare = not _terms(sentence)[1:] and not _SAYS_WHAT.search(sentence)
        if is_bare and sentence.endswith(":"):
            pointed_at = rest if len(rest) <= MAX_LISTED else []
        elif is_bare and _POINTS.search(sentence):
            # "Remember this" points at the rest of the prompt, or else at the one before.
            pointed_at = [" ".join(said[:n] or rest) or self._before]
        else:
            return [sentence]
        return [rule for rule in pointed_at if not rule.endswith("?")]


def _terms(sentence: str) -> list[str]:
    plain = _POLITENESS.sub(" ", _CUE.sub(" ", sentence))
    negations = re.findall(r"(?i)\b(?:never|not|no)\b|n't", plain)
    return sorted({*subject_terms(plain)} - {"rememb"}) + ["not"] * bool(negations)
