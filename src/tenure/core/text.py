"""String types that clean, redact and cap as they validate, so no model holds unsafe text."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from hashlib import sha256
from typing import Annotated
from uuid import UUID

import re2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    StringConstraints,
    ValidationError,
    model_validator,
)

from tenure.capture.projects import normalise_project
from tenure.capture.redaction import scrub
from tenure.capture.secret_rules import SIEVE
from tenure.core.aliases import resolve

# Postgres refuses index entries over 2,704 bytes. Two of these fit, at four bytes a character.
MAX_NAME = 255
# Head and tail of a long output hold the command's banner and its error.
MAX_BODY = 8_000
# Advice is read on every turn that it is served: this is about 500 tokens.
MAX_ADVICE = 2_000

# What a person approves must be what an agent reads. These rewrite a terminal's line, reverse text
# or carry words unseen.
_INVISIBLE = re.compile(
    r"[\x01-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f\xad\u061c\u115f\u1160\u180e\u200b\u200e\u200f"
    r"\u202a-\u202e\u2060-\u206f\u3164\ufeff\uffa0\ufff0-\ufffb\U000e0000-\U000e0fff"
    r"\u17b4\u17b5\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a]"
)
# Emoji, Persian, Mongolian and Indic words need one or two of these after a letter of their own.
_NEEDLESS_JOINERS = re.compile(
    r"(?<![^\x00-\x7f]){0}+|{0}{{3,}}".format(r"[\u034f\u180b-\u180f\u200c\u200d\ufe00-\ufe0f]")
)

# Whatever validates text redacts enough of it to repay loading RE2.
SIEVE.search_with(re2.Set.SearchSet())


def digest(*parts: str) -> UUID:
    """A stable id for these strings, whatever characters they hold."""
    return UUID(bytes=sha256(ascii(parts).encode()).digest()[:16])


def token_count(text: str) -> int:
    """An estimate: four ASCII characters to a token, and a token for any other character."""
    plain = len(text.encode("ascii", errors="ignore"))
    return math.ceil(plain / 4) + len(text) - plain


def _cleaned_by(clean: Callable[[str], object]) -> BeforeValidator:
    """Types, projects, folders and sessions recur in every event, so short texts are remembered."""
    remembered = lru_cache(maxsize=4096)(clean)

    def validate(value: object) -> object:
        if not isinstance(value, str):
            return value
        return remembered(value) if len(value) <= MAX_NAME else clean(value)

    return BeforeValidator(validate)


def visible(text: str) -> str:
    return _NEEDLESS_JOINERS.sub("", _INVISIBLE.sub("", text))


def identity_of(advice: str) -> str:
    """Two pieces of advice for which this is equal are one pattern."""
    return " ".join(advice.casefold().rstrip(".").split())


def as_advice(text: str) -> str:
    """Words that were put together from a session's, with nothing in them that cannot be seen."""
    return text if text.isascii() and text.isprintable() else scrub(visible(text), MAX_BODY)


def cleaned_whole(value: object, limit: int) -> object:
    # Half of a name or of a piece of advice would mean something else, so refuse to cut it.
    if isinstance(value, str) and len(value) > limit:
        raise ValueError(f"longer than {limit} characters")
    return scrub(visible(value), limit) if isinstance(value, str) else value


def _storable(identifier: str) -> str:
    # Cleaning could make two identifiers equal; a hash keeps them apart.
    return identifier if scrub(identifier, MAX_NAME) == identifier else digest(identifier).hex


def _project(name: str) -> object:
    # A remote can hold a password, and normalising drops it.
    return cleaned_whole(normalise_project(name), MAX_NAME)


_Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

Body = Annotated[str, _cleaned_by(partial(scrub, limit=MAX_BODY))]
Advice = Annotated[_Filled, _cleaned_by(partial(cleaned_whole, limit=MAX_ADVICE))]
Name = Annotated[_Filled, _cleaned_by(partial(cleaned_whole, limit=MAX_NAME))]
Identifier = Annotated[str, StringConstraints(min_length=1), _cleaned_by(_storable)]
ProjectAsWritten = Annotated[_Filled, _cleaned_by(_project)]
Project = Annotated[ProjectAsWritten, AfterValidator(resolve)]
Commit = Annotated[Name, AfterValidator(str.lower)]
OneOrMany = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class NullIsAbsent(BaseModel):
    """Many clients write null for a field that they leave unset."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value is not None}
        return given


def describe(error: ValidationError, within: str = "") -> str:
    """Name each field at fault, without repeating its value, which may be a secret."""
    problems = []
    for problem in error.errors()[:5]:
        field = ".".join(str(part) for part in (within, *problem["loc"]) if part != "")
        problems.append(f"{field}: {problem['msg'].removeprefix('Value error, ')}")
    return scrub("; ".join(problems), MAX_ADVICE)
