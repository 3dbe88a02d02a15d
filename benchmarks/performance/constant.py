"""The baseline of the list: FastAPI on the same server, answering with the bytes of a file."""

import socket
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response

if __name__ == "__main__":
    app, page = FastAPI(), Path(sys.argv[1]).read_bytes()

    @app.get("/patterns")
    async def patterns():
        return Response(page, media_type="application/json")

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"ready at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False)).run([listener])
