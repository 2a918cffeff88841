"""Run the real agent CLIs against `MockModel`, with nothing from the caller's environment."""

from __future__ import annotations

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.mock_model import Json, MockModel, Request, Step

Env = Mapping[str, str]

FAKE_KEY = "made-up-key-for-the-mock-model"


@dataclass(frozen=True)
class Run:
    """The outcome of one headless run."""

    requests: list[Request]
    returncode: int
    stdout: str
    stderr: str

    def saw(self, text: str) -> bool:
        """Whether `text` reached the model."""
        return any(text in request for request in self.requests)


def require_offline() -> None:
    """Refuse to start an agent where anything but loopback is routable."""
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    routes += Path("/proc/self/net/ipv6_route").read_text().splitlines()
    others = {name for _, name in socket.if_nameindex()} - {"lo"}
    if any(others & set(route.split()) for route in routes):
        raise RuntimeError("agents run only in a loopback-only network namespace")


def _base_env(home: Path) -> dict[str, str]:
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.environ["PATH"],
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
    }


def claude_env(home: Path, url: str) -> dict[str, str]:
    """The whole environment Claude Code needs to use the mock at `url`."""
    return _base_env(home) | {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": FAKE_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }


def codex_env(
    home: Path, url: str, trusted: Path, model: str = "gpt-5.5", config: str = ""
) -> dict[str, str]:
    """Write a user config that uses the mock at `url`; return the whole environment.

    `config` is extra TOML, placed after the top-level keys and before the tables.
    """
    trust = f'[projects.{json.dumps(str(trusted))}]\ntrust_level = "trusted"\n'
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex/config.toml").write_text(
        f'model = "{model}"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
        f"{config}\n"
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\n'
        'wire_api = "responses"\nenv_key = "MOCK_API_KEY"\n'
        f"[analytics]\nenabled = false\n{trust}"
    )
    return _base_env(home) | {"CODEX_HOME": str(home / ".codex"), "MOCK_API_KEY": FAKE_KEY}


def gemini_env(home: Path, url: str) -> dict[str, str]:
    """Write user settings for API-key auth; return the whole environment."""
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    (home / ".gemini").mkdir(parents=True, exist_ok=True)
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    return _base_env(home) | {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": FAKE_KEY,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }


def copilot_env(home: Path, url: str, model: str) -> dict[str, str]:
    """The whole environment. Its tools go by the model: a GPT edits with patches."""
    is_gpt = model.startswith("gpt")
    return _base_env(home) | {
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": model,
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_API_KEY": FAKE_KEY,
        "COPILOT_PROVIDER_TYPE": "openai" if is_gpt else "anthropic",
        **({"COPILOT_PROVIDER_WIRE_API": "responses"} if is_gpt else {}),
    }


def opencode_env(home: Path, url: str) -> dict[str, str]:
    """The whole environment OpenCode needs to use the mock at `url`."""
    options = {"baseURL": f"{url}/v1", "apiKey": FAKE_KEY}
    provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"scripted": {}}}
    config = {"provider": {"mock": provider}, "model": "mock/scripted", "snapshot": False}
    return _base_env(home) | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        # Before it loads any plugin it tries for a minute to install a package of types.
        "npm_config_offline": "true",
    }


@contextmanager
def _home(home: Path | None) -> Iterator[Path]:
    if home:
        yield home
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as path:
            yield Path(path)


def _run(argv: Sequence[str], repo: Path, env: Env, mock: MockModel, timeout: float) -> Run:
    require_offline()
    program = shutil.which(argv[0], path=env["PATH"])
    if program is None:
        raise FileNotFoundError(f"{argv[0]} is not on PATH")
    with subprocess.Popen(
        [program, *argv[1:]],
        cwd=repo,
        env=dict(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return Run(mock.requests, process.returncode, stdout, stderr)


def run_claude(
    repo: Path,
    script: Iterable[Step],
    env: Env | None = None,
    *,
    prompt: str = "go",
    args: Sequence[str] = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
    home: Path | None = None,
    timeout: float = 120,
) -> Run:
    """Run `claude -p`."""
    argv = ["claude", "-p", prompt, "--output-format", "stream-json", "--verbose", *args]
    with MockModel(script) as mock, _home(home) as path:
        return _run(argv, repo, {**claude_env(path, mock.url), **(env or {})}, mock, timeout)


def run_codex(
    repo: Path,
    script: Iterable[Step],
    env: Env | None = None,
    *,
    prompt: str = "go",
    args: Sequence[str] = ("--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"),
    home: Path | None = None,
    timeout: float = 120,
    config: str = "",
) -> Run:
    """Run `codex exec`."""
    argv = ["codex", "exec", "--json", *args, prompt]
    with MockModel(script) as mock, _home(home) as path:
        base = codex_env(path, mock.url, repo, config=config)
        return _run(argv, repo, {**base, **(env or {})}, mock, timeout)


def run_gemini(
    repo: Path,
    script: Iterable[Step],
    env: Env | None = None,
    *,
    prompt: str = "go",
    args: Sequence[str] = ("--approval-mode", "yolo", "--model", "gemini-2.5-pro"),
    home: Path | None = None,
    timeout: float = 120,
) -> Run:
    """Run `gemini -p`."""
    argv = ["gemini", "-p", prompt, "--output-format", "stream-json", *args]
    with MockModel(script) as mock, _home(home) as path:
        return _run(argv, repo, {**gemini_env(path, mock.url), **(env or {})}, mock, timeout)


def run_copilot(
    repo: Path, script: Iterable[Step], env: Env, *, model: str = "claude-sonnet-4.5"
) -> Run:
    """Run `copilot -p`."""
    argv = ["copilot", "-p", "go", "--allow-all-tools", "--trust-folder"]
    with MockModel(script) as mock, _home(None) as path:
        return _run(argv, repo, {**copilot_env(path, mock.url, model), **env}, mock, 120)


def run_opencode(repo: Path, script: Iterable[Step], env: Env) -> Run:
    """Run `opencode run`."""
    with MockModel(script) as mock, _home(None) as path:
        argv = ["opencode", "run", "go"]
        return _run(argv, repo, {**opencode_env(path, mock.url), **env}, mock, 120)


@contextmanager
def serving_opencode(
    repo: Path, script: Iterable[Step], env: Env
) -> Iterator[tuple[MockModel, Callable[[str, Json], Any]]]:
    """Run `opencode serve`, which is what its screen talks to. Yields a function that posts."""
    require_offline()
    with MockModel(script) as mock, _home(None) as path:
        environment = {**opencode_env(path, mock.url), **env}
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen(
            ["opencode", "serve"], cwd=repo, env=environment, **options
        ) as server:

            def post(route: str, body: Json) -> Any:
                headers = {"Content-Type": "application/json"}
                request = urllib.request.Request(url + route, json.dumps(body).encode(), headers)
                with urllib.request.urlopen(request, timeout=90) as reply:
                    return json.loads(reply.read() or "null")

            try:
                url = next(line.split()[-1] for line in server.stdout if "listening on" in line)
                yield mock, post
            finally:
                os.killpg(server.pid, signal.SIGKILL)
