"""Finds secrets that show what they are: vendors' tokens, JWTs and private keys."""

import re

from tenure.capture.secret_vendors import VENDOR_FORMATS

Span = tuple[int, int]

# No vendor's token is shorter than an AWS key id.
SHORTEST_TOKEN = 20

# Turns the characters of a token into "w", so that a plain search finds the long words.
_WORD_MASK = bytes(
    ord("w" if chr(byte).isalnum() or chr(byte) in "_.-" else " ") for byte in range(128)
).ljust(256)
_LONG_WORD = b"w" * SHORTEST_TOKEN

# Formats that detect-secrets lacks. These prefixes mean a token wherever they stand.
_CLEAR_PREFIXES = (
    "github_pat_|gl(?:pat|dt|rt|ptt|cbt|oas|ft|agent)-|sk-(?:ant|proj|svcacct|admin|or-v1)-"
    r"|[sr]k_test_|whsec_|xapp-\d-|xox[acde][.-]|AIza|GOCSPX-|ya29\.|pypi-AgE|dckr_pat_|AKCp"
    "|do[opr]_v1_|shp(?:at|ca|pa|ss)_|lin_api_|sntry[su]_|glsa_|tskey-|AGE-SECRET-KEY-1"
    "|ATATT3|PMAK-|lsv2_(?:pt|sk)_|sb_secret_|nvapi-|tenure_(?=[0-9a-f]{48})"
)
# These also occur in ordinary names, so they must start a word and lead to an unbroken run.
_SHORT_PREFIXES = r"sk[-_]|hf_|npm_|gsk_|xai-|pplx-|r8_|sbp_|ntn_|hv[sb]\.|dapi(?=[0-9a-f]{32})"
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_OWN_FORMATS = (
    rf"(?:{_CLEAR_PREFIXES})[\w.-]{{15,}}[\w-]",
    rf"{_WORD_START}(?:{_SHORT_PREFIXES})[\w-]{{0,40}}?[A-Za-z0-9]{{20}}",
    r"eyJ[\w-]{8,500}+\.[\w-]{2,}+(?:\.[\w-]++|(?!))*+",  # JWT
    rf"{_WORD_START}eyJ[\w-]{{500,}}+(?:\.[\w-]++|(?!))*+",  # JWT with a certificate in its header
    r"(?<=\d{8}:)AA[\w-]{33}",  # Telegram
)
# Vendors lengthen their tokens, so a match runs on to the end of the word.
_TOKEN = rf"(?a)(?:{'|'.join(_OWN_FORMATS + VENDOR_FORMATS)})[\w-]*+"

# A key's lines may be parted by escapes, quotes, line numbers, file names or PEM headers.
_KEY_LINES = r"(?:(?:(?!-----END)(?s:.)){0,200}?[A-Za-z0-9+/]{20,}+=*+|(?!))"
_KEY_NAME = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?"
_KEY_END = rf"-{{4,5}} ?END {_KEY_NAME} ?-{{4,5}}"
_KEY = (
    rf"-{{4,5}} ?BEGIN {_KEY_NAME} ?-{{4,5}}"
    rf"{_KEY_LINES}++(?:(?s:.){{0,200}}?{_KEY_END}|(?:\s|\\+[rn]|(?!))++[A-Za-z0-9+/=]++)?"
)
# What is left of a key whose first line is gone, as `tail` prints it.
_KEY_REMAINS = (
    r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{64,}+=*+|(?<!=)[A-Za-z0-9+/=]++(?=\s*+-----END))"
)


def token_hint() -> str:
    """What every token holds, for RE2, which cannot look ahead and is slow to count far."""
    vendors = (re.sub(r"\{[1-9][\d,]*\}", "+", vendor) for vendor in VENDOR_FORMATS)
    own = rf"{_CLEAR_PREFIXES}|(?:{_SHORT_PREFIXES})[\w-]*[A-Za-z0-9]{{20}}|eyJ|:AA"
    return "|".join((re.sub(r"\(\?=[^()]*\)", "", own), *vendors))


def find_tokens(text: str) -> list[Span]:
    spans: list[Span] = []
    mask = text.encode("ascii", "replace").translate(_WORD_MASK) + b" "
    end = 0
    while (start := mask.find(_LONG_WORD, end)) >= 0:
        end = mask.find(b" ", start)
        spans += [match.span() for match in re.compile(_TOKEN).finditer(text, start, end)]
    return spans


def find_private_keys(text: str) -> list[Span]:
    if "PRIVATE KEY" not in text:
        return []
    spans = [match.span() for match in re.finditer(_KEY, text)]
    if re.search(_KEY_END, text):
        spans += [match.span() for match in re.finditer(_KEY_REMAINS, text)]
    return spans
