"""Finds secrets by what stands before them: a name here, and a flag or a URL in `secret_places`."""

import re
import string
from collections.abc import Iterator
from functools import cache, lru_cache, partial

from tenure.capture.secret_formats import (
    SHORTEST_TOKEN,
    Span,
    find_private_keys,
    find_tokens,
    token_hint,
)
from tenure.capture.secret_places import COMMANDS, LIKELY_PLACES, PLACES, PROGRAMS, QUOTE, VALUE
from tenure.capture.secret_sieve import Rule, Sieve

# Short names, SHAs and UUIDs are most of what is scrubbed, and no rule can match them.
_IDENTIFIER = re.compile(rf"[\w./-]{{0,{SHORTEST_TOKEN - 1}}}|[0-9a-f-]+", re.ASCII)

_GAP = r"[ \t]{0,40}+"
_PROGRAM_NAMES = {name.encode() for name, _ in PROGRAMS}
_ONLY_WORDS = bytes(b if chr(b).isalnum() or b in b"_-" else ord(" ") for b in range(256))

_PASSWORD_ABROAD = ("senha", "contraseña", "пароль", "密码", "パスワード", "비밀번호")
# The last word of a name that may hold a secret, and how that word may end.
_NAME_WORDS = {
    "pass": "(?:word|wort|wd?|phrase|code|e)?",
    "cred": "(?:s|entials?)",
    **dict.fromkeys(("pw", "psw"), "d?"),
    **dict.fromkeys(("secret", "token", "key", "auth", "pat", "psk", "pin", "salt", "pepper"), ""),
    **dict.fromkeys(("cookie", "bearer", "jwt", *_PASSWORD_ABROAD), ""),
}
_NAME_SUFFIX = (
    r"(?:[_-]?(?:\d{1,2}|value|base|b64|base64|prod(?:uction)?|live|dev|test"
    r"|stag(?:e|ing)|qa|local|default|admin|root))?"
)
_NAME_END = rf"(?P<name_end>){_NAME_SUFFIX}(?!\w)"
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-" + "".join(_NAME_WORDS) + "ПÑ"
_ASSIGNMENT = (
    r"""(?:\\{0,7}["']\]?)?(?:: ?&?str(?:ing)?(?= ?=))?"""  # a closing quote or a type
    rf"(?:(?P<sign>{_GAP}(?::=|=>|=(?![=~])|:(?!:)){_GAP}|>(?=[^<\s]{{1,200}}</))"
    rf"""(?:\r?\n{_GAP}(?=["'][^\s"']++["'](?!:))|[|>]-?\r?\n{_GAP})?"""  # on the next line
    rf"""|(?<!["']) (?:\\\r?\n{_GAP})?(?![-=:<>|~])){VALUE}"""  # an argument has no sign
)
_STRING = r"""(?=\\{0,7}["'])"""
# Other ways to give a name a value: what stands between the two, and what must precede the name.
_LINKS = {
    # A pair of fields or attributes, as in XML, Kubernetes and CloudFormation.
    rf"{QUOTE}(?:,|</(?:key|name)>| [^<>\n]{{0,60}}?>?)?\s{{0,40}}+"
    rf"(?:{QUOTE}(?:parameter)?value{QUOTE}[:=] ?|--value[ =]|<(?:string|value)>)": (
        rf"(?i:name|key){QUOTE}[:=> ] ?{QUOTE}"
    ),
    r"(?: [^<>\n]{1,100}+)?>(?:<!\[cdata\[|(?=[^<\s]{1,200}+</))": "<",
    # The next argument of a call that sets it, or that gets it with a default.
    rf"{QUOTE},[^()\n]{{0,100}}? (?:default|fallback) ?= ?{_STRING}": "",
    rf"{QUOTE},\s{{0,40}}+{_STRING}": (
        rf"(?i:define|env|get|fetch|set|put|config|header|flag\.)\w{{0,20}}+\(\s{{0,40}}+{QUOTE}"
    ),
    rf"{QUOTE}[)\]]?(?: ?(?:\|\||\?[?:]) ?| or | \{{ |\.(?:unwrap_or|orelse)\w{{0,5}}+\("
    rf"(?:\|_\| )?){_STRING}": rf"(?i:env|config)[\w.:]{{0,20}}+[(\[]?{QUOTE}",
    r"(?::?[-=]|:(?![?+]))(?=[^\s}]{1,200}+\})": r"\$\{",
    rf'" \{{[^}}]{{0,200}}?default{_GAP}={_GAP}{_STRING}': 'variable "',  # Terraform
    rf"\({_STRING}": r"\b(?:[sS]et|[wW]ith)|\.(?=(?i:api_?key|password)$)",
    # Declarations with a type, and the signs of Make and R.
    rf"(?:\[\d{{0,4}}\]| string|: [\w\[\]| ]{{1,30}}?) = (?:field\((?:default=)?)?{_STRING}"
    rf"|{_GAP}\?={_GAP}| <- {_STRING}| = `(?!\$)": "",
    # Only a space: Dockerfiles, other shells, servers' settings and `config set`.
    rf"{QUOTE}[ \t]{{1,40}}+(?![-=:<>|~])": (
        r"(?:\b(?:ENV|ARG|(?i:setenv|setx)|set -\w{1,4}|fastcgi_param)|#define) {1,40}+|\{:"
        rf"|(?:(?:config|configure|secrets) set|git config)(?: --[\w-]{{1,20}}+){{0,3}} {QUOTE}"
        r"|\b(?=(?:requirepass|masterauth|auth_pass|(?:store|key)Password)$)"
    ),
}
_LINKED = f"(?:{'|'.join(f'({link})' for link in _LINKS)}){VALUE}"
# A bare "token" or "key" also belongs to parsers and dictionaries. These names leave no doubt.
_CLEAR_NAME = (
    r"(?i:(?:api|access|secret|private|auth|refresh|bearer|account|signing|encryption|master"
    r"|license|bot)[_.-]?(?:key|token)|passw(?:or[dt]|d)?|pass(?:phrase|code)|de_?passe|secret"
    r"|_pwd?|pswd?|_psk|(?:_|master)auth|(?:github|gh|gitlab|slack|npm|pypi|vault)[_.-]?(?:token|pat)"
    r"|(?:db|smtp|mail|user|admin|root|redis|ssh|require|pg|sql|mongo|rabbit|ftp|ldap|auth|store"
    rf"|key|^-)[_.-]?(?:pass|pwd?)|^--?token|(?u:{'|'.join(_PASSWORD_ABROAD)}))$"
    r"|(?:TOKEN|^PW|^PAT|APP_KEY|_(?:PASS|PAT|CREDS|SALT|PEPPER|COOKIE|BEARER|JWT)|(?:SIM|USER|CARD)_PIN)$"
)
# Names too common to suspect: any dictionary's key, a test runner's verdict, and ends of words.
_COMMON_NAME = r"(?!.*_KEY$).*(?i:key|pat|pin)$|PASS$"

_NOT_A_SECRET = (
    r"(?i)[ -/:-@\[-`{-~]*+$|x++$|.{0,12}\.\.\.$|\[redacted\]"  # empty, or already hidden
    r"|\$[{(]|\$(?:env:)?(?:[a-z_]++|(?-i:[A-Z_0-9]++))(?![\w$])|%\w++%$"  # a variable
    r"|\{\{|\{[\w.]*+(?:[}\[(]|$)|<[\w -]++(?:>|$)|%[sqv]\W*+$|%\(|#\{"  # a template's blank
    r"| \+ |\+[a-z_.]++(?:[)}]|\+$)"  # two strings being joined
    r"|[~.]*+/(?-i:Users|[a-z]{3,}+)/"  # a path
    r"|(?:true|false|null|none|nil|undefined|yes|no|on|off|str|string|bool|boolean|int|bytes|any"
    r"|required|optional|await|new|self|this|inherit|read|write|include|omit)\W*+$"
)
_CODE = r"[&*!]?[A-Za-z_][\w.:?]*+[(\[{]|[(\[{]|[A-Za-z_]\w*+(?:\??\.[A-Za-z_]\w*+|(?!))++\W*+$"
_CONSTANT = r"[A-Z]++(?:_[A-Z]++|(?!))++$"
_VARIABLE = r"(?i)[a-z_.-]{0,60}(?:token|key|password|secret)[a-z_]{0,20}\W*+$|.*[,)]$"
# Words do not switch between letters and digits, or between cases, this often, nor run this long.
_GENERATED = (
    r"(?=\S{8,}+$)(?:(?:\D{0,40}+\d++[A-Za-z]){2}|.{0,20}?[A-Za-z]{2}\d{3}(?![A-Z][a-z]{3})"
    r"|(?>.{0,24}?[A-Z][a-z]{1,2}+(?![a-z])){3}|.{0,40}?[0-9a-fA-F-]{16}"
    r"|(?=\D*+\d)[A-Za-z0-9+]{16})"
)
_PROSE = frozenset(("is", "to", "or", "and", "flag", "option", "for", "in", "not", "must", "with"))

# How far back a name is read: enough for a long one with its indentation.
_LONGEST_NAME = 100
# A harmless value may hold another assignment. Only this much of its end is read again, or a long
# chain of names would take quadratic time.
_LONGEST_REREAD = 200
# Anything shorter after "password:" in a sentence is a count or a code.
_SHORTEST_PASSWORD = 6


def find_secrets(text: str) -> list[Span]:
    """Where the secrets are. The spans come in no order and may overlap."""
    if _IDENTIFIER.fullmatch(text):
        return []
    # U+0130 is the one character that lower() lengthens. U+FF1A is the full-width colon.
    plain = text.replace("\u0130", "i").replace("\uff1a", ":")
    if not (rules := SIEVE.rules_for(plain)):
        return []
    folded = plain.lower()
    return [span for rule in rules for span in rule(text, folded)]


def _rules() -> Iterator[tuple[str, str, Rule]]:
    yield "", token_hint(), lambda text, _: find_tokens(text)
    yield "PRIVATE KEY", "", lambda text, _: find_private_keys(text)
    yield "", "|".join(f"{name} " for name, _ in PROGRAMS), _after_programs
    for table, find in (COMMANDS, _in_command), (PLACES, _in_place), (LIKELY_PLACES, _if_generated):
        for keyword, rule in table:
            yield keyword, "", partial(find, rule)
    for word, ending in _NAME_WORDS.items():
        hint = rf"(?i:{word}{ending}{_NAME_SUFFIX})(?:\W|$)"
        yield word, hint, partial(_after_name, word + ending + _NAME_END)


def _after_programs(text: str, _: str) -> list[Span]:
    """They are so many that splitting the text once is quicker than searching it for each."""
    words = text.replace("\\n", " ").encode("ascii", "replace").translate(_ONLY_WORDS).split()
    named = _PROGRAM_NAMES.intersection(words)
    rules = [rule for name, rule in PROGRAMS if name.encode() in named] if named else []
    return [span for rule in rules for span in _in_place(rule, text, text)]


def _in_command(rule: str, text: str, _: str) -> list[Span]:
    return _in_place(rule, text, text)


def _in_place(rule: str, text: str, searched: str) -> list[Span]:
    spans = map(_value_span, _compiled(rule).finditer(searched))
    return [(a, b) for a, b in spans if not _matches(_NOT_A_SECRET, text[a:b])]


def _if_generated(rule: str, text: str, folded: str) -> list[Span]:
    return [(a, b) for a, b in _in_place(rule, text, folded) if _matches(_GENERATED, text[a:b])]


def _after_name(last_word: str, text: str, folded: str) -> Iterator[Span]:
    position = 0
    while found := _compiled(last_word).search(folded, position):
        position = found.end()
        lead, name = _split_name(text, found.end("name_end"))
        # Most names are only words, as a plain "key" is, and no value makes them a secret's.
        if _is_common(name) and not lead.endswith(("?", "&")):
            continue
        for rule, is_secret in ((_LINKED, _links_secret), (_ASSIGNMENT, _assigns_secret)):
            if match := _compiled(rule).match(folded, found.end()):
                start, end = _value_span(match)
                # Unless the name is clear, only a generated value can be a secret.
                is_suspect = _is_clear(name) or _matches(_GENERATED, text[start:end])
                if is_suspect and is_secret(text, found.end("name_end"), match):
                    yield start, end
                    position = end
                    break
                position = max(position, end - _LONGEST_REREAD)


@lru_cache(maxsize=1024)
def _is_common(name: str) -> bool:
    return _matches(_COMMON_NAME, name) and not _is_clear(name)


@lru_cache(maxsize=1024)
def _is_clear(name: str) -> bool:
    return _compiled(_CLEAR_NAME).search(name) is not None


def _links_secret(text: str, name_end: int, match: re.Match[str]) -> bool:
    value = text[slice(*_value_span(match))]
    if " " in value or value in _PROSE or _matches(f"{_NOT_A_SECRET}|(?-i:{_CONSTANT})", value):
        return False
    if _is_common(_split_name(text, name_end)[1]):
        return False
    lead = next(lead for n, lead in enumerate(_LINKS.values(), 1) if match[n] is not None)
    before = text[max(name_end - _LONGEST_NAME, 0) : name_end]
    return _compiled(rf"(?:{lead})[\w.:/@-]*+$").search(before) is not None


def _assigns_secret(text: str, name_end: int, match: re.Match[str]) -> bool:
    """Whether an assignment's value is a secret, rather than code, prose or a reference."""
    start, end = _value_span(match)
    value, sign = text[start:end], match["sign"]
    lead, name = _split_name(text, name_end)
    if _matches(_NOT_A_SECRET, value):
        return False
    is_flag = name.startswith("-")
    is_clear = _is_clear(name)
    is_code = not match["quote"] and _matches(_CODE, value)
    if _matches(_GENERATED, value) and not (is_code and value.endswith(("(", ")"))):
        return is_clear or is_flag or sign is not None
    if not is_clear:
        return False
    if sign is None:
        return is_flag and value not in _PROSE
    if match["quote"]:
        return not _matches(_CONSTANT, value)
    if sign in ("=", ">") and (name.isupper() or is_flag):
        return True
    if is_code:
        return False
    if sign in ("=", ">"):  # In a call, the value is a variable.
        return not (lead.endswith(("(", ", ")) or value.endswith((",", ")"))) or _has_digit(value)
    # A setting or a header stands alone. Elsewhere, "password: incorrect" is prose.
    starts_line = not lead.strip(" \t-+>#0123456789→") or lead.endswith(("'", '"'))
    ends_line = text[end : end + 1] in "\r\n\"'" or text.startswith(" #", end)
    return (starts_line and ends_line and not _matches(_VARIABLE, value)) or _has_digit(value)


def _split_name(text: str, end: int) -> tuple[str, str]:
    """What leads up to the name on its line, and the name."""
    line = text[max(end - _LONGEST_NAME, 0) : end].rpartition("\n")[2]
    lead = line.rstrip(_NAME_CHARACTERS)
    return lead, line[len(lead) :]


def _value_span(match: re.Match[str]) -> Span:
    return match.span("quoted" if match.lastgroup == "quoted" else "bare")


def _has_digit(value: str) -> bool:
    return len(value) >= _SHORTEST_PASSWORD and any(map(str.isdigit, value))


def _matches(rule: str, text: str) -> bool:
    return _compiled(rule).match(text) is not None


@cache
def _compiled(rule: str) -> re.Pattern[str]:
    return re.compile(rule, re.ASCII)


SIEVE = Sieve(_rules())
