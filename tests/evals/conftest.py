import asyncio
import json

import pytest

from tenure.cli import main
from tenure.llm import client
from tests.knowledge.pages import careful
from tests.reflection.provider import Provider
from tests.support import Finished


class Minds(Provider):
    """Each role answers with a function of what it is asked. One that returns None is away."""

    def __init__(self):
        super().__init__()
        self.writer, self.reviewer = None, careful.review

    def _proper(self, request):
        mind = self.writer if request.body["model"] == "a-writer" else self.reviewer
        if (answer := mind(request.question)) is None:
            return 401, "", "away"
        self.answer = json.dumps(answer)
        return super()._proper(request)


@pytest.fixture
async def minds(monkeypatch):
    """A writer, and a reviewer that has not been calibrated."""
    minds = Minds()
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.01)
    async with await asyncio.start_server(minds.handle, "127.0.0.1", 0) as server:
        minds.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        monkeypatch.setenv("TENURE_LLM_URL", minds.url)
        monkeypatch.setenv("TENURE_WRITER_MODEL", "a-writer")
        monkeypatch.setenv("TENURE_REVIEWER_MODEL", "a-reviewer")
        yield minds


@pytest.fixture
def run(tenure, monkeypatch, capsys):
    """`tenure eval ...` against the test's service, without the seconds that a process costs."""

    monkeypatch.setenv("TENURE_URL", tenure.url)
    monkeypatch.setenv("TENURE_TOKEN", tenure.token)

    def command():
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code

    async def run(*args):
        monkeypatch.setattr("sys.argv", ["tenure", "eval", *map(str, args)])
        capsys.readouterr()
        code = await asyncio.to_thread(command)
        out, err = capsys.readouterr()
        return Finished(1, out, err + code) if isinstance(code, str) else Finished(code, out, err)

    return run
