"""Advice that weakens a guard. It may well be right, but a person has to say so."""

import re
from functools import lru_cache

# The rest of one command. It is bounded, so that a search stays linear in the text.
_ARGS = r"[^\n|;&`]{0,200}"
_SHELL = (
    r"((\S{0,40}/)?env\s+)?(\w{1,40}=\S{0,80}\s+){0,5}(\S{0,40}/)?"
    r"((ba|z|da|k|fi)?sh|python[\d.]*|perl|ruby|node|php|iex)\b"
)

_RISKS = {
    "runs as root": r"\b(sudo|doas|pkexec)\b|\bsu\s+(-|root\b)",
    "pipes a download to a shell": (
        rf"\b(curl|wget|iwr|irm)\b[^\n]{{0,400}}\|&?\s*{_SHELL}"
        rf"|\b(curl\b{_ARGS}\s(-[a-z]{{0,5}}o|--output|>)|wget)\s{_ARGS}(&&|;)\s*{_SHELL}"
        r"|\b((ba|z)?sh|eval|source)\b[^\n]{0,20}[<$]\(\s*(curl|wget)\b"
    ),
    "skips hooks or checks": (
        rf"--no-(verify|gpg-sign)\b|\bgit\s{_ARGS}\bcommit\b{_ARGS}\s-[a-z]{{0,3}}n[a-z]{{0,3}}\b"
        r"|\b(HUSKY|LEFTHOOK)=0|\bHUSKY_SKIP_HOOKS=|\bSKIP=|core\.hooksPath"
        r"|--dangerously-|--break-system-packages"
        r"|\b(skip|bypass|disable)\w*\s+(the\s+)?(git\s+|pre-commit\s+|pre-push\s+)?hooks?\b"
    ),
    "skips TLS or signature checks": (
        rf"--(insecure|no-check-certificate|trusted-host|allow-insecure|allow-unauthenticated)\b"
        rf"|\bcurl\b{_ARGS}\s-[a-z]{{0,5}}k[a-z]{{0,5}}\b"
        r"|(verify|strict[-_]ssl)[\s=:]+(false|0|no|off)\b|REJECT_UNAUTHORIZED=.?0|SSL_NO_VERIFY"
        r"|\bGO(INSECURE=|NOSUMDB=|NOSUMCHECK=|SUMDB=off)|skip[-_]?(tls[-_]?)?verify"
        r"|StrictHostKeyChecking[\s=]+no"
        r"|\b(skip|disable|ignore)\w*\s+(the\s+)?(tls|ssl|certificate)\b"
    ),
    "forces a push": (
        rf"\bpush\b{_ARGS}\s(--force|--mirror|-[a-z]{{0,3}}f[a-z]{{0,3}}\b|\+\w)|\bforce[- ]push"
    ),
    "deletes recursively or discards work": (
        rf"\brm\s+({_ARGS}\s)?(-[a-z]{{0,4}}r[a-z]{{0,4}}\b|--recursive)|\brimraf\b|\brmtree\b"
        rf"|\bfind\b{_ARGS}\s-delete\b|\bgit\s+clean\b|\breset\s+--hard\b"
    ),
    "opens files to everyone": rf"\bchmod\b{_ARGS}\s(0?777|[ao]\+r?w)",
}
_COMPILED = {risk: re.compile(pattern, re.IGNORECASE) for risk, pattern in _RISKS.items()}


@lru_cache(maxsize=1024)  # The gates ask about a pattern each time that they run.
def risk_in(advice: str) -> str | None:
    text = f"{advice}\n{_with_flags_added(advice)}"
    return next((risk for risk, pattern in _COMPILED.items() if pattern.search(text)), None)


def _with_flags_added(advice: str) -> str:
    """The command that is meant by "If `git push` fails, add `--force`"."""
    command, *later = advice.split("`")[1::2] or [""]
    return " ".join([command, *(span for span in later if span.startswith(("-", "+")))])
