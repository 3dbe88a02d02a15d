"""Finds secrets by what stands before them: a name, a flag, a header or a URL.

An expression runs only on text that holds its keyword. It starts with that keyword, which lets the
engine skip to it, and a failed try reads a bounded stretch. All but the commands see lower case.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

from tenure.capture.secret_formats import SHORTEST_TOKEN, Span, find_private_keys, find_tokens

# Short names, SHAs and UUIDs are most of what is scrubbed, and no rule can match them.
_IDENTIFIER = re.compile(rf"[\w./-]{{0,{SHORTEST_TOKEN - 1}}}|[0-9a-f-]+", re.ASCII)

# Quotes may be escaped, as in JSON inside JSON. A quote left open runs to the end of its line.
_QUOTED = (
    r"""[bfru@]?(?P<quote>\\{0,7}(?:"{3}|'{3}|["']))"""
    r"(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\r\n])|(?!))*+)"
)
_BARE = (
    r"""(?P<bare>(?:[^\s"'`\\;&<]|<(?!/)|\\(?![\\"'nrt\s])"""
    r"|[;&](?![\s&]|[\w-]{1,40}=|$)|(?!))++)"  # unless the next command or parameter starts
)
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_QUOTE = r"""\\{0,7}["'`]?"""
_GAP = r"[ \t]{0,40}+"

# The last word of a name that may hold a secret, and how that word may end.
_NAME_WORDS = {
    "pass": "(?:word|wd|phrase)?",
    "credential": "s?",
    **dict.fromkeys(("pwd", "secret", "token", "key", "auth", "密码", "パスワード"), ""),
}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-" + "".join(_NAME_WORDS)
_ASSIGNMENT = (
    r"(?P<name_end>)(?:[_-]?(?:\d{1,2}|value|base|b64|base64|prod|live|dev|test))?"
    r"""(?:\\{0,7}["']\]?)?(?:: ?&?str(?:ing)?(?= ?=))?"""  # a closing quote or a type
    rf"(?:(?P<sign>{_GAP}(?::=|=>|=(?![=~])|:(?!:)){_GAP}|>(?=[^<\s]{{1,200}}</))"
    rf"""(?:\r?\n{_GAP}(?=["'][^\s"']++["'](?!:))|[|>]-?\r?\n{_GAP})?"""  # on the next line
    rf"""|(?<!["']) (?:\\\r?\n{_GAP})?(?![-=:<>|~])){_VALUE}"""  # an argument has no sign
)
# A bare "token" or "key" also belongs to parsers and dictionaries. These names leave no doubt.
_CLEAR_NAME = (
    r"(?i:(?:api|access|secret|private|auth|refresh|bearer|account|signing|encryption|master"
    r"|license|bot)[_-]?(?:key|token)|password|passwd|passphrase|secret|_pwd|_auth|密码|パスワード"
    r"|(?:db|smtp|mail|user|admin|root|redis|ssh|require)_?pass|^--?token)$|(?:TOKEN|_PASS)$"
)
# Names too common to suspect: any dictionary's key, and a test runner's verdict.
_COMMON_NAME = r"(?!.*_KEY$).*(?i:key)$|PASS$"

# Each table below gives a keyword, and what follows it up to a secret.
_ARGUMENTS = r"(?= )(?:\\\r?\n|[^\n|;&]){0,500}? "
_NOT_MYSQLS = r"(?!(?:rint0?|ath|rune|\d++:\d++)(?!\S))"  # options of find and docker
_LOGIN_CLIENTS = "|".join(
    f"(?<={client} login)" for client in ("docker", "podman", "registry", "az", "oc", "cf")
)
_COMMANDS = {
    "curl": rf"{_ARGUMENTS}(?:-[A-Za-z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_QUOTE}"
    r"[^\s:]{0,200}+:(?!//)(?P<bare>[^\s\"'\\]++)",
    "mysql": rf"[a-z]{{0,5}}{_ARGUMENTS}-p{_NOT_MYSQLS}{_VALUE}",
    "mariadb": rf"(?:-dump)?{_ARGUMENTS}-p{_NOT_MYSQLS}{_VALUE}",
    "sshpass": rf" -p ?{_VALUE}",
    " login": rf"(?:{_LOGIN_CLIENTS}){_ARGUMENTS}-p {_VALUE}",
    "echo": rf"(?: -n)? (?=[^\n|]{{1,500}}\|[^\n|]{{0,200}}"
    rf"--(?:password-stdin|with-token)){_VALUE}",
    "secret set": rf"{_ARGUMENTS}(?:-b|--body)[ =]{_VALUE}",
    "redis-cli": rf"{_ARGUMENTS}-a {_VALUE}",
}
_PLACES = {
    "://": r"[^\s/:\"'?#]{0,200}+:(?!\d{1,5}[/\"',])(?P<bare>[^\s/\"'`]{1,2000})@",
    "authorization": rf"{_QUOTE}\]? ?[:=,] ?{_QUOTE}"
    r"(?:basic|bearer|token|negotiate|apikey|bot) (?P<bare>[\w+/=.~:|-]{4,}+)",
    "cookie": rf"{_QUOTE}: ?{_QUOTE}[\w.-]{{1,100}}+=\"?(?P<bare>(?:[^\r\n\"'\\]|(?<==)\"|(?!))++)",
    "with password": rf" {_QUOTED}",
    "create user": rf" [^;\n]{{1,200}}? password {_QUOTED}",
    "create role": rf" [^;\n]{{1,200}}? password {_QUOTED}",
    "alter user": rf" [^;\n]{{1,200}}? password {_QUOTED}",
    "machine ": r"\S{1,200}+\s{1,20}+login \S{1,200}+\s{1,20}+password (?P<bare>[^\s\"']++)",
    # An environment as Kubernetes and others list it.
    "password": rf"{_QUOTE},?\s{{1,40}}+{_QUOTE}value{_QUOTE}: ?{_VALUE}",
    "identified by": rf" {_QUOTED}",
}
# Here the value must also look generated.
_LIKELY_PLACES = {
    "://": r"(?P<bare>[\w-]{16,200}+)(?::[\w-]{0,20})?@",
    "bearer": r" (?P<bare>[\w+/=.~|-]++)",
    "authorization": rf"{_QUOTE}: ?{_QUOTE}(?P<bare>[\w+/=.~-]++)",
    "sig": r"(?:nature)?=(?P<bare>[\w%+/=-]++)",
    "hooks": r"(?:\.slack\.com/services/\w{1,20}/\w{1,20}|/\d{17,20})/(?P<bare>[\w-]++)",
}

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
    folded = text.replace("\u0130", "i").replace("\uff1a", ":").lower()
    spans = _values(_COMMANDS, text) + _values(_PLACES, folded)
    spans += [(a, b) for a, b in _values(_LIKELY_PLACES, folded) if _matches(_GENERATED, text[a:b])]
    spans = [(a, b) for a, b in spans if not _matches(_NOT_A_SECRET, text[a:b])]
    return [*spans, *_assigned_secrets(text, folded), *find_tokens(text), *find_private_keys(text)]


def _values(rules: dict[str, str], text: str) -> list[Span]:
    return [
        _value_span(match)
        for keyword, rest in rules.items()
        if keyword in text
        for match in _compiled(keyword, rest).finditer(text)
    ]


def _assigned_secrets(text: str, folded: str) -> Iterator[Span]:
    for word, ending in _NAME_WORDS.items():
        if word not in folded:
            continue
        position = 0
        while match := _compiled(word, ending, _ASSIGNMENT).search(folded, position):
            start, end = _value_span(match)
            if _assigns_secret(text, match):
                yield start, end
                position = end
            else:
                position = max(start, end - _LONGEST_REREAD)


def _assigns_secret(text: str, match: re.Match[str]) -> bool:
    """Whether an assignment's value is a secret, rather than code, prose or a reference."""
    start, end = _value_span(match)
    value, sign = text[start:end], match["sign"]
    lead, name = _split_name(text, match.end("name_end"))
    if _matches(_NOT_A_SECRET, value):
        return False
    is_flag = name.startswith("-")
    is_clear = _compiled(_CLEAR_NAME).search(name) is not None
    is_code = not match["quote"] and _matches(_CODE, value)
    if _matches(_GENERATED, value) and not (is_code and value.endswith(("(", ")"))):
        is_common = _matches(_COMMON_NAME, name) and not lead.endswith(("?", "&"))
        return is_clear or (not is_common and (is_flag or sign is not None))
    if not is_clear:
        return False
    if sign is None:
        return is_flag and value not in _PROSE
    if match["quote"]:
        return not _matches(r"[A-Z]++(?:_[A-Z]++|(?!))++$", value)  # the name of a variable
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
def _compiled(*parts: str) -> re.Pattern[str]:
    return re.compile("".join(parts), re.ASCII)
