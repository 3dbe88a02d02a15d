import asyncio

import pytest

from tenure.llm import client
from tests.knowledge.pages.scripts import Models


@pytest.fixture
async def models(monkeypatch, database_url):
    """Gives the writer and the reviewer a model each. The reviewer has passed calibration."""
    models = Models(database_url)
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.01)
    async with await asyncio.start_server(models.handle, "127.0.0.1", 0) as models.server:
        port = models.server.sockets[0].getsockname()[1]
        monkeypatch.setenv("TENURE_LLM_URL", f"http://127.0.0.1:{port}/v1")
        monkeypatch.setenv("TENURE_WRITER_MODEL", "scripted-writer")
        monkeypatch.setenv("TENURE_REVIEWER_MODEL", "scripted-reviewer")
        await models.calibrate()
        yield models
        models.open.set()
