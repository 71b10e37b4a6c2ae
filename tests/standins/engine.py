"""What both stand-ins share: a Docker engine that really runs things, and faults to inject."""

from __future__ import annotations

import asyncio
import base64
import json
import os
import re
import secrets
import tempfile
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import BasicAuth, ClientSession, web

SECRET = "stand-in-secret"
# Both providers count physical cores.
VCPUS_PER_CORE = 2
PIPE = asyncio.subprocess.PIPE
# An engine that the tests started has no default network.
NETWORK = os.environ.get("STAND_IN_NETWORK", "bridge")
BUILD_NETWORK = os.environ.get("SLIPWAY_DOCKER_BUILD_NETWORK", "default")
# A user's name and password, by registry.
Logins = dict[str, tuple[str, str]]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


async def docker(*arguments: str, stdin: bytes = b"") -> tuple[int, bytes]:
    # The classic builder shares its cache with the docker sandbox's builds.
    process = await asyncio.create_subprocess_exec(
        "docker", *arguments, stdin=PIPE, stdout=PIPE, stderr=asyncio.subprocess.STDOUT,
        env={**os.environ, "DOCKER_BUILDKIT": "0"},
    )  # fmt: skip
    output, _ = await process.communicate(stdin)
    return process.returncode or 0, output


def base_image(dockerfile: str) -> str:
    return str(re.findall(r"^FROM (\S+)", dockerfile, re.MULTILINE)[0])


async def registry_s_refusal(image: str, logins: Logins) -> bytes:
    """Once the engine has a digest, it pulls that for anyone. A provider has to ask."""
    host, _, name = image.partition("/")
    repository, version = [*re.split("[@:]", name, maxsplit=1), "latest"][:2]
    login = {"Authorization": BasicAuth(*logins[host]).encode()} if host in logins else {}
    query = {"service": "stand-in", "scope": f"repository:{repository}:pull"}
    async with ClientSession(f"http://{host}") as registry:
        answer = await registry.get("/token", params=query, headers=login)
        if answer.ok:
            token = {"Authorization": f"Bearer {(await answer.json())['token']}"}
            answer = await registry.get(f"/v2/{repository}/manifests/{version}", headers=token)
        body = await answer.read()
        return body if answer.status == web.HTTPUnauthorized.status_code else b""


async def pull(image: str, logins: Logins) -> tuple[int, bytes]:
    """It asks no registry but the tests' own."""
    if not image.startswith("127.0.0.1:"):
        return 0, b""
    if refusal := await registry_s_refusal(image, logins):
        return 1, refusal
    auths = {
        host: {"auth": base64.b64encode(":".join(login).encode()).decode()}
        for host, login in logins.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps({"auths": auths}))
        return await docker("--config", folder, "pull", "--quiet", image)


@dataclass
class Image:
    id: str = field(default_factory=lambda: new_id("im-"))
    # building, ready, failed (a command did), broken (the builder did) or oversized.
    state: str = "building"
    log: str = ""
    docker_id: str = ""
    settled: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Sandbox:
    id: str
    name: str
    labels: dict[str, str]
    lifetime: int
    is_live: bool = True
    is_online: bool = False


@dataclass
class Command:
    process: asyncio.subprocess.Process
    stdout: asyncio.Task[bytes]
    stderr: asyncio.Task[bytes]
    written: int = 0

    async def write(self, offset: int, data: bytes, eof: bool) -> None:
        assert self.process.stdin
        assert offset <= self.written, "a gap in the input"
        fresh = data[self.written - offset :]
        self.written += len(fresh)
        self.process.stdin.write(fresh)
        await self.process.stdin.drain()
        if eof:
            self.process.stdin.close()


class Engine:
    def __init__(self) -> None:
        self.images: dict[str, Image] = {}
        self.sandboxes: dict[str, Sandbox] = {}
        self.faults: defaultdict[str, deque[str]] = defaultdict(deque)
        self.counts: Counter[str] = Counter()
        self.latency = 0.0
        # What is wrong with the account until a test mends it: its key, balance, quota or tier.
        self.refusal = "none"
        # The registries for which a client has sent a login.
        self.logins: Logins = {}
        # More for a test to look at.
        self.shown: dict[str, object] = {}
        # How many virtual CPUs each sandbox was limited to.
        self.vcpus: list[float] = []
        self.tasks: set[asyncio.Task[None]] = set()

    async def fault(self, call: str) -> str:
        """The fault to inject into this call, or an empty string."""
        self.counts[call] += 1
        await asyncio.sleep(self.latency)
        return self.faults[call].popleft() if self.faults[call] else ""

    def build(self, context: Path, keep: object, logins: Logins) -> Image:
        """Starts a build. `keep` is held until it ends."""
        image = Image()
        self.images[image.id] = image
        dockerfile = (context / "Dockerfile").read_text()
        last_line = dockerfile.strip().rpartition("\n")[2]
        self.counts["dependency_build"] += "uv pip install --no-deps" in last_line

        async def work(_keep: object) -> None:
            fault = await self.fault("build")
            if fault == "break":
                # Its log reads like a failed command's.
                image.state, image.log = "broken", "the builder was killed: exit code: 137"
            elif fault == "oversize":
                image.state, image.log = "oversized", "the image is too large"
            else:
                id_file = context.parent / "id"
                options = ["--force-rm", f"--iidfile={id_file}", f"--network={BUILD_NETWORK}"]
                code, log = await pull(base_image(dockerfile), logins)
                if not code:
                    code, log = await docker("build", *options, str(context))
                image.log = log.decode(errors="replace")
                image.state = "failed" if code else "ready"
                image.docker_id = "" if code else id_file.read_text()
            image.settled.set()

        self.tasks.add(asyncio.create_task(work(keep)))
        return image

    async def create(self, sandbox: Sandbox, image: str, offline: bool, memory_mb: int) -> None:
        options = ["--network", "none" if offline else NETWORK]
        if memory_mb:
            options += [f"--memory={memory_mb}m", f"--memory-swap={memory_mb}m"]
        self.sandboxes[sandbox.id] = sandbox
        sandbox.is_online = not offline
        code, output = await docker(
            "run", "--detach", "--rm", f"--name={sandbox.id}", *options, "--entrypoint=sleep",
            self.images[image].docker_id, str(sandbox.lifetime),
        )  # fmt: skip
        assert code == 0, output

    async def delete(self, sandbox: Sandbox) -> None:
        await docker("rm", "--force", sandbox.id)
        sandbox.is_live = False

    async def set_online(self, sandbox: Sandbox, is_online: bool) -> None:
        if is_online != sandbox.is_online:
            action = "connect" if is_online else "disconnect"
            code, output = await docker("network", action, NETWORK, sandbox.id)
            assert code == 0, output
            sandbox.is_online = is_online

    async def start(self, sandbox: Sandbox, argv: list[str], *options: str) -> Command:
        process = await asyncio.create_subprocess_exec(
            "docker", "exec", "--interactive", "--user=root", *options, sandbox.id, *argv,
            stdin=PIPE, stdout=PIPE, stderr=PIPE,
        )  # fmt: skip
        assert process.stdout
        assert process.stderr
        readers = [asyncio.create_task(pipe.read()) for pipe in (process.stdout, process.stderr)]
        return Command(process, readers[0], readers[1])

    def control_routes(self) -> list[web.RouteDef]:
        """For the tests: inject a fault, a refusal or latency, plant a sandbox, or look."""

        async def inject(request: web.Request) -> web.Response:
            self.faults[request.match_info["call"]].append(request.match_info["kind"])
            return web.Response()

        async def refuse(request: web.Request) -> web.Response:
            self.refusal = request.match_info["kind"]
            return web.Response()

        async def slow_down(request: web.Request) -> web.Response:
            self.latency = int(request.match_info["ms"]) / 1000
            return web.Response()

        async def plant(request: web.Request) -> web.Response:
            sandbox = Sandbox(new_id("sb-"), "planted", dict(request.query), lifetime=600)
            self.sandboxes[sandbox.id] = sandbox
            return web.Response()

        async def look(_: web.Request) -> web.Response:
            live = [vars(sandbox) for sandbox in self.sandboxes.values() if sandbox.is_live]
            pending = [f"{call}/{kind}" for call, kinds in self.faults.items() for kind in kinds]
            seen = {"live": live, "pending": pending, "counts": self.counts, "vcpus": self.vcpus}
            return web.json_response({**seen, **self.shown, "logins": self.logins})

        return [
            web.post("/control/fault/{call}/{kind}", inject),
            web.post("/control/refuse/{kind:key|balance|quota|tier|none}", refuse),
            web.post("/control/latency/{ms}", slow_down),
            web.post("/control/plant", plant),
            web.get("/control/state", look),
        ]


async def serve(routes: list[web.RouteDef], port: int) -> None:
    application = web.Application(client_max_size=1 << 30)
    application.add_routes(routes)
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    await asyncio.Event().wait()
