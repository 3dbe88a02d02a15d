"""Start `tenure` by forking an interpreter that has loaded its code already.

Loading is most of a short command's time, and the tests run about a thousand. Each is still a
process of its own, with its own environment, folder, signals and exit code. The guide's examples,
the installed copies and the real agents start it the ordinary way.
"""

import asyncio
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

# Besides every command and every module of routes.
MODULES = (
    *("tenure.server.lifespan", "tenure.server.views", "httpcore", "rich.progress"),
    *("alembic.command", "sqlalchemy.ext.asyncio", "sqlalchemy.dialects.postgresql"),
)


def _read_at_start(env):
    return {name: env[name] for name in env if name.startswith(("PYTHON", "LC_", "LANG"))}


class Preloaded:
    def __init__(self):
        self._env = {name: os.environ[name] for name in os.environ if "TENURE_" not in name}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)
        self._socket, theirs = socket.socketpair()
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with theirs:
            self._parent = subprocess.Popen(
                command, env=self._env, pass_fds=[theirs.fileno()], **pipes
            )

    def suits(self, env):
        return _read_at_start(env) == _read_at_start(self._env)

    async def start(self, *command, env, cwd, stdout, stderr, stdin=None):
        """As `asyncio.create_subprocess_exec`."""
        process, files = Forked(), []
        for name, given in {"stdin": stdin, "stdout": stdout, "stderr": stderr}.items():
            if given == subprocess.PIPE:
                ours, theirs = os.pipe()
                setattr(process, name, await _reader(ours))
                files.append(theirs)
            else:
                files.append(os.dup(given.fileno()) if given else os.open(os.devnull, os.O_RDONLY))
        ours, theirs = socket.socketpair()
        files.append(theirs.detach())
        socket.send_fds(self._socket, [b"."], files)
        for file in files:
            os.close(file)
        news, orders = await asyncio.open_connection(sock=ours)
        orders.write(json.dumps([command, env, str(cwd or Path.cwd())]).encode() + b"\n")
        pid = await news.readline()
        assert pid, self._parent.stderr.read().decode()
        process.pid = int(pid)
        process.ended = asyncio.create_task(process.follow(news, orders))
        return process

    def close(self):
        self._socket.close()
        self._parent.communicate()


class Forked:
    """What the tests use of `asyncio.subprocess.Process`."""

    returncode = None

    async def follow(self, news, orders):
        self.returncode = int(await news.readline())
        orders.close()

    async def wait(self):
        await asyncio.shield(self.ended)
        return self.returncode

    async def communicate(self):
        return (await asyncio.gather(self.stdout.read(), self.stderr.read(), self.wait()))[:2]

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def _reader(descriptor):
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(descriptor, "rb", 0)
    )
    return reader


def _fork_on_request(requests):
    """Returns only in a process that is to be the program. Its parent reports how it ends."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while files := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            *streams, channel = files
            with socket.socket(fileno=channel) as test, test.makefile() as orders:
                order = json.loads(orders.readline())
                if (pid := os.fork()) == 0:
                    return streams, *order
                for stream in streams:
                    os.close(stream)
                test.sendall(b"%d\n" % pid)
                test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
        for file in files:
            os.close(file)
    sys.exit()


if __name__ == "__main__":
    gc.disable()
    from tenure.cli.commands import COMMANDS
    from tenure.server.app import DOORS

    commands = (f"tenure.cli.{where.partition(':')[0]}" for where in COMMANDS.values())
    for module in (*MODULES, *DOORS, *commands):
        import_module(module)
    gc.freeze()
    gc.enable()
    streams, sys.argv, env, cwd = _fork_on_request(socket.socket(fileno=int(sys.argv[1])))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.chdir(cwd)
    runpy.run_path(sys.argv[0], run_name="__main__")
