"""A loopback stand-in for Daytona's v2 API. It checks requests with the `daytona` package's models.

Usage: daytona_server.py PORT

The project's default region is `here`. `there` takes build contexts too, and `bare` does not.
`us` is a group of them.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import io
import json
import sys
import tarfile
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from aiohttp import web
from daytona.v2._gen.api.models.create_build_context_upload_request import (
    CreateBuildContextUploadRequest,
)
from daytona.v2._gen.api.models.create_image_request import CreateImageRequest
from daytona.v2._gen.api.models.create_sandbox_request import CreateSandboxRequest
from daytona.v2._gen.api.models.set_registry_request import SetRegistryRequest
from daytona.v2._gen.api.models.set_sandbox_network_policy_request import (
    SetSandboxNetworkPolicyRequest,
)
from daytona.v2._gen.toolbox.models.create_process_request import CreateProcessRequest
from engine import SECRET, VCPUS_PER_CORE, Command, Engine, Image, Sandbox, docker, new_id, serve

WHEN = "2030-01-01T00:00:00Z"
PART_BYTES = 1 << 20
CAUSES = {"failed": "build_command", "broken": "platform", "oversized": "image_too_large"}
REGIONS = ("here", "there", "bare")
# The words of the older API, since the newer one documents no tiers.
RESTRICTED = "Network access is restricted and cannot be overridden at the sandbox level."
ETAG = '"1"'
Route = Callable[[web.Request], Awaitable[Any]]


class RefusalError(Exception):
    def __init__(self, status: int, code: str, **more: Any) -> None:
        body = {"code": code, "message": code.lower(), "source": "STAND_IN", **more}
        self.response = web.json_response(body, status=status)


async def checked_body(request: web.Request, model: Any) -> dict[str, Any]:
    body: dict[str, Any] = await request.json()
    known = {field.alias or name for name, field in model.model_fields.items()}
    if not set(body) <= known:
        raise RefusalError(400, f"UNKNOWN_FIELDS {set(body) - known}")
    model.from_dict(body)
    return body


def region_of(body: dict[str, Any]) -> str:
    region: str = body.get("region_id") or "here"
    if region == "us":
        raise RefusalError(400, "BAD_REQUEST", message="region us is a group")
    if region not in REGIONS:
        raise RefusalError(400, "UNKNOWN_REGION", region=region)
    return region


def lose_reply(request: web.Request) -> web.Response:
    assert request.transport
    request.transport.abort()
    return web.Response()


class Daytona:
    def __init__(self, port: int) -> None:
        self.engine = Engine()
        self.url = f"http://127.0.0.1:{port}"
        self.contexts: dict[str, dict[int, bytes]] = {}
        self.whole_contexts: dict[str, bytes] = {}
        self.named: dict[str, Image] = {}
        self.replays: dict[str, Sandbox] = {}
        self.tokens: dict[str, str] = {}
        self.commands: dict[str, Command] = {}
        self.registries: dict[str, dict[str, Any]] = {}
        # The region of each build context and image.
        self.regions: dict[str, str] = {}
        self.imports: set[str] = set()
        # What each image was asked to be.
        self.requests: list[dict[str, Any]] = []
        self.engine.shown["images"] = self.requests

    def routes(self) -> list[web.RouteDef]:
        table: list[tuple[str, str, Route]] = [
            ("POST", "/build-contexts", self.offer_context),
            ("PUT", "/signed/parts/{id}/{part}", self.put_part),
            ("POST", "/build-contexts/{id}/complete", self.complete_context),
            ("POST", "/images", self.create_image),
            ("GET", "/images/{id}", self.get_image),
            ("DELETE", "/images/{id}", self.delete_image),
            ("GET", "/images/{id}/build-logs-url", self.locate_log),
            ("GET", "/build-logs/here/{id}", self.read_log),
            ("GET", "/registries", self.list_registries),
            ("PUT", "/registries/{host}", self.set_registry),
            ("POST", "/sandboxes", self.create_sandbox),
            ("GET", "/sandboxes", self.search),
            ("GET", "/sandboxes/search", self.search),
            ("GET", "/sandboxes/batch-wait", self.batch_wait),
            ("GET", "/sandboxes/{sandbox}", self.get_sandbox),
            ("DELETE", "/sandboxes/{sandbox}", self.delete_sandbox),
            ("GET", "/sandboxes/{sandbox}/network-policy", self.get_policy),
            ("PUT", "/sandboxes/{sandbox}/network-policy", self.set_policy),
            ("POST", "/sandboxes/{sandbox}/access-token", self.mint_token),
            ("POST", "/toolbox/{sandbox}/files/upload", self.upload),
            ("GET", "/toolbox/{sandbox}/files/download", self.download),
            ("POST", "/toolbox/{sandbox}/processes", self.start_process),
            ("GET", "/toolbox/{sandbox}/processes/{id}", self.get_process),
            ("GET", "/toolbox/{sandbox}/processes/{id}/wait", self.wait_process),
            ("GET", "/toolbox/{sandbox}/processes/{id}/logs", self.process_logs),
        ]
        own = [web.route(method, path, self.guarded(route)) for method, path, route in table]
        plant = web.post("/control/registry/{host}", self.plant_registry)
        return [*own, plant, *self.engine.control_routes()]

    async def plant_registry(self, request: web.Request) -> web.Response:
        """A login that someone else has stored."""
        host = request.match_info["host"]
        self.engine.logins[host] = ("colleague", "stale")
        self.registries[host] = {"host": host, "username": "colleague", "description": None}
        return web.Response()

    def guarded(self, route: Route) -> Route:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                self.authenticate(request)
                answer = await route(request)
            except RefusalError as refusal:
                return refusal.response
            return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

        return handle

    def authenticate(self, request: web.Request) -> None:
        """The account's key must reach neither a signed URL nor a sandbox."""
        expected: str | None = f"Bearer {SECRET}"
        if request.path.startswith("/signed/"):
            expected = None
        elif request.path.startswith("/toolbox/"):
            expected = f"Bearer {self.tokens.get(self.sandbox(request).id)}"
        is_revoked = self.engine.refusal == "key" and expected == f"Bearer {SECRET}"
        if request.headers.get("Authorization") != expected or is_revoked:
            raise RefusalError(401, "UNAUTHORIZED")

    def charge(self) -> None:
        """An account that is out of money or room can still read and delete."""
        if self.engine.refusal == "balance":
            raise RefusalError(402, "INSUFFICIENT_BALANCE")
        if self.engine.refusal == "quota":
            raise RefusalError(429, "LIMIT_EXCEEDED", limit="max_sandbox_memory_mib", max=128)

    def sandbox(self, request: web.Request) -> Sandbox:
        sandbox = self.engine.sandboxes.get(request.match_info["sandbox"])
        if not sandbox or not sandbox.is_live:
            raise RefusalError(404, "SANDBOX_NOT_FOUND")
        return sandbox

    def image(self, reference: str) -> Image:
        image = self.engine.images.get(reference) or self.named.get(reference)
        if not image:
            raise RefusalError(404, "IMAGE_NOT_FOUND")
        return image

    async def offer_context(self, request: web.Request) -> Any:
        body = await checked_body(request, CreateBuildContextUploadRequest)
        region = region_of(body)
        if region == "bare":
            raise RefusalError(503, "SERVICE_UNAVAILABLE", message="no build contexts in bare")
        upload = f"{region}-{body['sha256']}"
        self.contexts.setdefault(upload, {})
        self.regions[upload] = region
        return self.shown_context(upload, body["bytes"])

    def shown_context(self, upload: str, size: int) -> dict[str, Any]:
        is_ready, (region, digest) = upload in self.whole_contexts, upload.split("-")
        parts = [
            {
                "part_number": number,
                "bytes": min(PART_BYTES, size - at),
                "url": f"{self.url}/signed/parts/{upload}/{number}",
            }
            for number, at in enumerate(range(0, 0 if is_ready else size, PART_BYTES), start=1)
        ]
        return {
            "id": upload, "sha256": digest, "bytes": size, "dockerfile": "Dockerfile",
            "region_id": region, "state": "ready" if is_ready else "uploading",
            "part_size": PART_BYTES, "parts": parts,
        }  # fmt: skip

    async def put_part(self, request: web.Request) -> Any:
        parts = self.contexts[request.match_info["id"]]
        parts[int(request.match_info["part"])] = await request.read()
        return web.Response()

    async def complete_context(self, request: web.Request) -> Any:
        upload = request.match_info["id"]
        archive = b"".join(part for _, part in sorted(self.contexts[upload].items()))
        if not upload.endswith(hashlib.sha256(archive).hexdigest()):
            raise RefusalError(400, "CHECKSUM_MISMATCH")
        self.whole_contexts[upload] = archive
        return self.shown_context(upload, len(archive))

    async def list_registries(self, request: web.Request) -> Any:
        # One a page, so that paging is always exercised.
        stored, at = list(self.registries.values()), int(request.query.get("cursor", 0))
        following = str(at + 1) if at + 1 < len(stored) else None
        return {"registries": stored[at : at + 1], "next_cursor": following}

    async def set_registry(self, request: web.Request) -> Any:
        """It replaces what the whole project had for that host."""
        body, host = await checked_body(request, SetRegistryRequest), request.match_info["host"]
        self.engine.logins[host] = (body["username"], body.pop("password"))
        self.registries[host] = {**body, "host": host, "created_at": WHEN, "updated_at": WHEN}
        return self.registries[host]

    async def create_image(self, request: web.Request) -> Any:
        self.charge()
        body = await checked_body(request, CreateImageRequest)
        if body.get("name") in self.named:
            raise RefusalError(409, "IMAGE_NAME_TAKEN")
        if body.get("name") and "idle_expiry_seconds" in body:
            raise RefusalError(400, "BAD_REQUEST")
        region = region_of(body)
        if self.regions.get(body.get("context_upload_id", ""), region) != region:
            raise RefusalError(400, "REGION_MISMATCH")
        self.requests.append(body)
        folder = tempfile.TemporaryDirectory()
        context = Path(folder.name, "context")
        context.mkdir()
        if body.get("context_upload_id"):
            content = io.BytesIO(self.whole_contexts[body["context_upload_id"]])
            with tarfile.open(fileobj=content) as archive:
                archive.extractall(context, filter="tar")
        elif body.get("source"):
            (context / "Dockerfile").write_text(f"FROM {body['source']['ref']}\n")
        else:
            (context / "Dockerfile").write_text(body["dockerfile"])
        image = self.engine.build(context, folder, self.engine.logins)
        self.regions[image.id] = region
        if body.get("source"):
            self.imports.add(image.id)
        if body.get("name"):
            self.named[body["name"]] = image
        return self.shown_image(image)

    async def get_image(self, request: web.Request) -> Any:
        image = self.image(request.match_info["id"])
        with contextlib.suppress(TimeoutError):
            seconds = int(request.query.get("timeout_ms", 0)) / 1000
            await asyncio.wait_for(image.settled.wait(), seconds)
        return self.shown_image(image)

    def shown_image(self, image: Image) -> dict[str, Any]:
        region = self.regions[image.id]
        shown = {**shown_build(image), "region_id": region, "region_ids": [region]}
        if image.id in self.imports:
            error = image.log if shown["error"] else None
            shown.update(origin="registry", last_build=None, error=error)
        if image in self.named.values():
            shown.update(anonymous=False, retention="permanent")
        return shown

    async def delete_image(self, request: web.Request) -> Any:
        image = self.image(request.match_info["id"])
        self.named = {name: other for name, other in self.named.items() if other is not image}
        return {}

    async def locate_log(self, request: web.Request) -> Any:
        return {"url": f"{self.url}/build-logs/here/{request.match_info['id']}"}

    async def read_log(self, request: web.Request) -> Any:
        if dict(request.query) != {"follow": "false", "format": "text"}:
            raise RefusalError(400, "BAD_REQUEST")
        return web.Response(text=self.image(request.match_info["id"]).log)

    async def create_sandbox(self, request: web.Request) -> Any:
        body = await checked_body(request, CreateSandboxRequest)
        if "image" not in body:
            return self.create_from_default_image(body)
        fault = await self.engine.fault("create")
        self.charge()
        if self.regions[self.image(body["image"]).id] != region_of(body):
            raise RefusalError(404, "IMAGE_NOT_FOUND")
        if fault == "throttle":
            raise RefusalError(429, "RATE_LIMITED", retry_after_seconds=0.2)
        if fault == "quota":
            full = {"limit": "max_concurrent_sandboxes", "current": 10, "max": 10}
            raise RefusalError(429, "LIMIT_EXCEEDED", **full)
        key = request.headers.get("Idempotency-Key") or new_id("")
        if key in self.replays:
            return {**self.shown_sandbox(self.replays[key]), "access_token": None}
        lifetime = body.get("lifecycle_policy", {}).get("timeout_seconds", 300)
        sandbox = Sandbox(new_id("sbx_"), body.get("name", ""), body.get("labels", {}), lifetime)
        self.replays[key] = sandbox
        self.engine.vcpus.append(body.get("cores_max", 0) * VCPUS_PER_CORE)
        offline = body.get("network_policy", {}).get("block_all", False)
        image = self.image(body["image"]).id
        await self.engine.create(sandbox, image, offline, body.get("memory_max_mib", 0))
        self.tokens[sandbox.id] = token = new_id("")
        if fault == "lose":
            return lose_reply(request)
        access = {"access_token": token, "access_token_expires_at": WHEN, "wait_cap_seconds": 60}
        return {**self.shown_sandbox(sandbox), "status": "booting", **access}

    def create_from_default_image(self, body: dict[str, Any]) -> dict[str, Any]:
        """Nothing can be run in it here."""
        self.charge()
        region_of(body)
        lifetime = body["lifecycle_policy"]["timeout_seconds"]
        sandbox = Sandbox(new_id("sbx_"), body["name"], body["labels"], lifetime)
        sandbox.is_online = not body.get("network_policy", {}).get("block_all")
        self.engine.sandboxes[sandbox.id] = sandbox
        return self.shown_sandbox(sandbox)

    async def get_policy(self, request: web.Request) -> Any:
        rules = {"allow_cidrs": [], "block_all": True, "version": 2}
        shown = None if self.sandbox(request).is_online else rules
        policy = {"desired": shown, "applied": shown, "desired_revision": 1}
        return web.json_response(policy, headers={"ETag": ETAG})

    async def set_policy(self, request: web.Request) -> Any:
        """A low tier may block the network as it creates a sandbox, but not afterwards."""
        body = await checked_body(request, SetSandboxNetworkPolicyRequest)
        if self.engine.refusal == "tier":
            raise RefusalError(400, "BAD_REQUEST", message=RESTRICTED)
        if request.headers.get("If-Match") != ETAG:
            raise RefusalError(412, "STALE_NETWORK_POLICY_REVISION")
        await self.engine.set_online(self.sandbox(request), not body.get("block_all"))
        return await self.get_policy(request)

    def shown_sandbox(self, sandbox: Sandbox) -> dict[str, Any]:
        return {
            "id": sandbox.id, "name": sandbox.name, "labels": sandbox.labels, "cursor": sandbox.id,
            "status": "running" if sandbox.is_live else "deleted", "class": "linux", "cpu": 1,
            "cores_max": 1, "memory_mib": 1024, "disk_mib": 1024, "region_id": "here",
            "port_map": [], "toolbox_proxy_url": f"{self.url}/toolbox",
        }  # fmt: skip

    async def get_sandbox(self, request: web.Request) -> Any:
        return self.shown_sandbox(self.sandbox(request))

    async def batch_wait(self, request: web.Request) -> Any:
        known = [self.engine.sandboxes[name] for name in request.query["ids"].split(",")]
        return {"sandboxes": [self.shown_sandbox(sandbox) for sandbox in known]}

    async def search(self, request: web.Request) -> Any:
        wanted = json.loads(request.query.get("labels", "{}")).items()
        live = [sandbox for sandbox in self.engine.sandboxes.values() if sandbox.is_live]
        found = [
            self.shown_sandbox(sandbox) for sandbox in live if wanted <= sandbox.labels.items()
        ]
        # One a page, so that paging is always exercised.
        at = int(request.query.get("cursor", 0))
        following = str(at + 1) if at + 1 < len(found) else None
        page = {"sandboxes": found[at : at + 1], "next_cursor": following}
        return {**page, "total": len(found), "total_relation": "eq"}

    async def delete_sandbox(self, request: web.Request) -> Any:
        sandbox = self.sandbox(request)
        await self.engine.delete(sandbox)
        return self.shown_sandbox(sandbox)

    async def mint_token(self, request: web.Request) -> Any:
        self.tokens[self.sandbox(request).id] = token = new_id("")
        return {"access_token": token, "expires_at": WHEN, "operations": [], "token_type": "Bearer"}

    async def upload(self, request: web.Request) -> Any:
        file = (await request.post())["file"]
        assert isinstance(file, web.FileField)
        write = ["sh", "-c", 'cat >"$0"', request.query["path"]]
        sandbox = self.sandbox(request).id
        code, _ = await docker("exec", "--interactive", sandbox, *write, stdin=file.file.read())
        if code:
            raise RefusalError(400, "INVALID_FILE_PATH")
        return {}

    async def download(self, request: web.Request) -> Any:
        code, content = await docker("exec", self.sandbox(request).id, "cat", request.query["path"])
        if code:
            raise RefusalError(404, "FILE_NOT_FOUND")
        if await self.engine.fault("read") != "cut":
            return web.Response(body=content)
        response = web.StreamResponse(headers={"Content-Length": str(len(content))})
        await response.prepare(request)
        await response.write(content[: len(content) // 2])
        lose_reply(request)
        return response

    async def start_process(self, request: web.Request) -> Any:
        fault, sandbox = await self.engine.fault("exec"), self.sandbox(request)
        body, name = await checked_body(request, CreateProcessRequest), new_id("prc_")
        argv = body.get("argv") or ["sh", "-c", body["shellCommand"]]
        user = f"--user={body.get('user', 'root')}"
        self.commands[name] = await self.engine.start(sandbox, argv, user)
        await self.commands[name].write(0, b"", eof=True)
        if fault == "expire":
            del self.tokens[sandbox.id]
        if fault == "preempt":
            await self.engine.delete(sandbox)
        return lose_reply(request) if fault == "lose" else self.shown_process(name)

    def shown_process(self, name: str) -> dict[str, Any]:
        code = self.commands[name].process.returncode
        ending = {"state": "terminal", "reason": "exited", "exitCode": code}
        return {
            "id": name, "kind": "exec", "cwd": "/", "stdin": "closed", "keepLogs": "on_exit_ttl",
            "createdAt": WHEN, "truncatedHead": False,
            **({"state": "running"} if code is None else ending),
        }  # fmt: skip

    async def get_process(self, request: web.Request) -> Any:
        return self.shown_process(request.match_info["id"])

    async def wait_process(self, request: web.Request) -> Any:
        process = self.commands[request.match_info["id"]].process
        try:
            # Shorter than asked, so that an expired poll is often exercised.
            return {"reason": "exited", "exitCode": await asyncio.wait_for(process.wait(), 1)}
        except TimeoutError:
            return {"reason": "timed_out"}

    async def process_logs(self, request: web.Request) -> Any:
        command = self.commands[request.match_info["id"]]
        encode = base64.b64encode if request.query.get("encoding") == "base64" else bytes
        frames = [
            {
                "channel": name,
                "cursor": name,
                "data": encode(data).decode(),
                "timestamp": 0,
            }
            for name, data in (("stdout", await command.stdout), ("stderr", await command.stderr))
            if data
        ]
        await command.process.wait()
        if request.query.get("follow") != "true":
            return {"frames": frames, "nextCursor": "end", "eof": True, "truncatedHead": False}
        events = [f"event: log\ndata: {json.dumps(frame)}\n\n" for frame in frames]
        events.append('event: eof\ndata: {"cursor": "end"}\n\n')
        return web.Response(text="".join(events), content_type="text/event-stream")


def shown_build(image: Image) -> dict[str, Any]:
    has_failed = image.state in CAUSES
    error = "the build failed" if has_failed else None
    status = "failed" if has_failed else {"ready": "succeeded", "building": "running"}[image.state]
    build = {
        "id": f"{image.id}-1", "image_id": image.id, "status": status, "error": error,
        "cause": CAUSES.get(image.state), "charge_status": "off", "cpu": 1, "memory_mib": 1024,
        "duration_seconds": 1, "region_id": "here", "created_at": WHEN, "started_at": WHEN,
        "updated_at": WHEN,
    }  # fmt: skip
    return {
        "id": image.id, "status": "failed" if has_failed else image.state,
        "error": error, "last_build": build, "class": "linux", "anonymous": True,
        "default": False, "deprecated": False, "platform": False, "origin": "dockerfile",
        "retention": "idle", "format_version": 2, "format_outdated": False,
        "created_at": WHEN, "updated_at": WHEN,
    }  # fmt: skip


async def main(port: int) -> None:
    await serve(Daytona(port).routes(), port)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
