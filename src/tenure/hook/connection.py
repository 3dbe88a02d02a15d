"""Where the service is, and the token for it."""

import fcntl
import json
import os

from tenure.hook import state

# {url, token, token_name}, written by `tenure connect`. No URL means the service of this home.
SAVED = "connection.json"


def find_service(home: str) -> tuple[str, str] | None:
    """The URL and the token. None if there is no service to try."""
    url, token = (os.environ.get(name, "").strip() for name in ("TENURE_URL", "TENURE_TOKEN"))
    if url and token:
        return url, token
    saved = state.load(home, SAVED)
    saved_url = saved.get("url") or _running_here(home)
    if url and _plain(url) != _plain(saved_url):
        return url, ""  # The saved token goes only to the service that it belongs to.
    token = token or saved.get("token", "")
    return (saved_url, token) if saved_url and token else None


def _running_here(home: str) -> str:
    """Asking each time follows the service to a new port, and avoids its old port's next user."""
    folder = os.path.join(home, "run")
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        try:
            with open(os.path.join(folder, name), "rb") as file:
                url: str = json.load(file)["url"]
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:  # A live service holds its file's lock.
            return url
        except (OSError, ValueError, LookupError):
            continue
    return ""


def _plain(url: str) -> str:
    return url.rstrip("/").replace("//localhost:", "//127.0.0.1:")
