"""`tenure mcp`."""

import signal

import httpx

from tenure.cli.connection import client_options, find_running
from tenure.cli.options import project_here
from tenure.core.errors import TenureError
from tenure.core.home import Address
from tenure.core.settings import load_settings

# An agent is waiting, and can do without an answer.
TIMEOUT_SECONDS = 10


def mcp() -> None:
    """Serve MCP on standard input and output, for the project in this folder."""

    from tenure.hook.connection import find_service
    from tenure.server.mcp.tools import build_server

    settings = load_settings()

    def client_for(_: object) -> httpx.AsyncClient:
        # Looked up for each call, since an agent's session can outlive a restart of the service.
        connected = find_service(str(settings.home))
        address = Address(*connected) if connected else find_running(settings, demo=True)
        if address is None:
            raise TenureError("the service is not running. Start it with `tenure serve`.")
        return httpx.AsyncClient(**client_options(address, TIMEOUT_SECONDS))

    # The SDK would put off Ctrl-C until its input ends, and there is nothing to clean up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    build_server(client_for, project_here()).run("stdio")
