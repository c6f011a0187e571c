"""A vLLM server that we start, on loopback, and that lasts until the command ends."""

import asyncio
import json
import logging
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path

from ...core.credentials import redact
from ...errors import InputError

_HOST = "127.0.0.1"
_LINES_SHOWN = 15
_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


def vllm_command() -> str | None:
    """Find the `vllm` command: in our own environment, or else on the path."""
    return shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")


def as_arguments(flags: Mapping[str, object]) -> list[str]:
    """Spell settings as vLLM's flags. A switch is true or false, and a list has several values."""
    arguments = []
    for name, value in flags.items():
        flag = name.replace("_", "-")
        if str(value).lower() in ("true", "false"):
            arguments.append(f"--{flag}" if str(value).lower() == "true" else f"--no-{flag}")
            continue
        values = value if isinstance(value, list) else [value]
        arguments.append(f"--{flag}")
        arguments += [json.dumps(each) if isinstance(each, dict) else str(each) for each in values]
    return arguments


class ServerProcess:
    def __init__(self, arguments: Sequence[str]) -> None:
        """Start `vllm serve` with these arguments, and wait until it answers."""
        # A proxy could not reach it, and would be sent the key and the conversations.
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if exempt != "*" and _HOST not in exempt.split(","):
            os.environ["no_proxy"] = ",".join(filter(None, [exempt, _HOST]))
        self.key = secrets.token_urlsafe(24)
        with socket.socket() as free:
            free.bind((_HOST, 0))
            self._port = free.getsockname()[1]
        self.url = f"http://{_HOST}:{self._port}/v1"
        self._folder = tempfile.TemporaryDirectory(prefix="wilt-vllm-")
        folder = Path(self._folder.name)
        self._log = folder / "server.log"

        # vLLM may have an environment of its own, which is to get these two modules and no more.
        for module in filter(None, map(find_spec, ("wilt_vllm", "wilt_sampling"))):
            shutil.copy(str(module.origin), folder)
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        environment = {"VLLM_NO_USAGE_STATS": "1", **os.environ}
        environment |= {"PYTHONPATH": path, "VLLM_API_KEY": self.key}
        command = [str(vllm_command()), "serve", *arguments]
        command += ["--host", _HOST, "--port", str(self._port)]
        log.info("Starting vLLM for %s. Its log is %s", arguments[0], self._log)
        with self._log.open("wb") as output:
            self._guard = subprocess.Popen(
                [sys.executable, "-I", Path(__file__).with_name("guard.py"), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                # So that Ctrl-C reaches only us, and the guard is left to do its work.
                start_new_session=True,
            )
        try:
            self._wait()
        except BaseException:
            self._close()
            raise

    @property
    def is_running(self) -> bool:
        return self._guard.poll() is None

    def stop(self) -> None:
        if not self.is_running:
            log.warning("The vLLM server had stopped by itself. It said:\n%s", self._last_words())
        self._close()

    def _close(self) -> None:
        self._guard.communicate()
        self._folder.cleanup()

    def _wait(self) -> None:
        # With no time limit, as a large model may first have to be downloaded.
        while self.is_running:
            connection = HTTPConnection(_HOST, self._port, timeout=5)
            with suppress(OSError, HTTPException):
                connection.request("GET", "/health")
                if connection.getresponse().status == 200:
                    return
            time.sleep(_POLL_SECONDS)
            # Under asyncio, Ctrl-C only asks the task to stop.
            with suppress(RuntimeError):
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
        advice = "The `vllm` setting gives it flags."
        raise InputError(f"vLLM did not start. {advice} It said:\n{self._last_words()}")

    def _last_words(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines()
        # The cause is often in a worker's traceback, far above the end.
        causes = [line for line in lines[:-_LINES_SHOWN] if "Error: " in line][:1]
        return redact("\n".join([*causes, *lines[-_LINES_SHOWN:]]), [self.key])


# By their arguments.
_servers: dict[tuple[str, ...], ServerProcess] = {}
_commands = 0


def keep_only(needed: Sequence[Sequence[str]]) -> None:
    """Stop the servers with any other arguments, unless another command may be using them."""
    for key, server in list(_servers.items()):
        if not server.is_running or (key not in map(tuple, needed) and _commands < 2):
            _servers.pop(key).stop()


def server_for(arguments: Sequence[str]) -> ServerProcess:
    if tuple(arguments) not in _servers:
        _servers[tuple(arguments)] = ServerProcess(arguments)
    return _servers[tuple(arguments)]


@contextmanager
def stopping_servers() -> Iterator[None]:
    """Mark a command. Once no command is under way, the servers that they started are stopped."""
    global _commands
    _commands += 1
    try:
        yield
    finally:
        _commands -= 1
        while _servers and not _commands:
            _servers.popitem()[1].stop()
