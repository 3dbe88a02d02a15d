"""The keys under which the patterns for a live moment are filed."""

from tenure.learning.errors import error_signature


def triggers(
    project: str,
    moment: str,
    *,
    command: str | None,
    output: str | None,
    path: str | None,
    cwd: str | None,
) -> list[str]:
    if moment == "failure" and (signature := error_signature(command or "", output or "")):
        return [signature]
    return []
