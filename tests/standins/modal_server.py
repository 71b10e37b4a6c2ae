"""A loopback stand-in for Modal, on the `modal` package's own messages.

Usage: modal_server.py HTTP_PORT GRPC_PORT
"""

from __future__ import annotations

import asyncio
import base64
import hashlib
import json
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import modal_proto.api_pb2 as api
import modal_proto.task_command_router_pb2 as router
from aiohttp import web
from engine import (
    SECRET,
    VCPUS_PER_CORE,
    Command,
    Engine,
    Image,
    Logins,
    Sandbox,
    base_image,
    new_id,
    serve,
)
from google.protobuf.message_factory import GetMessageClass
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.encoding.base import StatusDetailsCodecBase
from grpclib.server import Server

RESULTS = {
    "ready": api.GenericResult.GENERIC_STATUS_SUCCESS,
    "failed": api.GenericResult.GENERIC_STATUS_FAILURE,
    "broken": api.GenericResult.GENERIC_STATUS_INTERNAL_FAILURE,
    "building": api.GenericResult.GENERIC_STATUS_UNSPECIFIED,
}
CARDINALITIES = {(kind.client_streaming, kind.server_streaming): kind for kind in Cardinality}
SANDBOX_CALLS = ("SandboxCreateV2", "SandboxTerminateV2", "SandboxWaitV2", "SandboxGetTaskIdV2")
# An account that is out of money or room can still read and delete.
PAID_CALLS = ("ImageGetOrCreate", "SandboxCreateV2")
EXHAUSTED = {"balance": "workspace billing cycle spend limit reached", "quota": "over the quota"}
# How long a slow router or store takes. The SDK waits minutes for either.
SLOW_SEC = 3
FILE_TOOL = "/__modal/.bin/modal-sandbox-fs-tools"


def jwt() -> str:
    claims = json.dumps({"exp": time.time() + 3600, "id": new_id("")}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.unsigned"


class Details(StatusDetailsCodecBase):
    def encode(self, status: Status, message: str | None, details: Any) -> bytes:
        encoded = api.RPCStatus(code=status.value, message=message or "")
        for detail in details:
            encoded.details.add().Pack(detail)
        return encoded.SerializeToString()

    def decode(self, status: Status, message: str | None, data: bytes) -> Any:
        return api.RPCStatus.FromString(data).details


class Modal:
    """Each method that is named after a procedure of either service answers it."""

    def __init__(self, http_port: int, grpc_port: int) -> None:
        self.engine = Engine()
        self.http_url = f"http://127.0.0.1:{http_port}"
        self.router_url = f"http://127.0.0.1:{grpc_port}"
        self.auth_token, self.router_token = jwt(), jwt()
        self.files: dict[str, bytes] = {}
        self.blobs: dict[str, bytes] = {}
        self.mounts: dict[str, list[api.MountFile]] = {}
        self.builds: dict[bytes, Image] = {}
        self.commands: dict[str, Command] = {}
        self.stored_at: dict[str, float] = {}
        self.secrets: dict[str, dict[str, str]] = {}

    def __mapping__(self) -> dict[str, Handler]:
        services = [api.DESCRIPTOR.services_by_name["ModalClient"]]
        services.append(router.DESCRIPTOR.services_by_name["TaskCommandRouter"])
        return {
            f"/{service.full_name}/{method.name}": Handler(
                self.handler(method),
                CARDINALITIES[method.client_streaming, method.server_streaming],
                GetMessageClass(method.input_type),
                GetMessageClass(method.output_type),
            )
            for service in services
            for method in service.methods
            if hasattr(self, method.name)
        }

    def handler(self, method: Any) -> Callable[[Any], Awaitable[None]]:
        async def handle(stream: Any) -> None:
            self.authenticate(method.name, stream.metadata)
            if method.name in PAID_CALLS and self.engine.refusal in EXHAUSTED:
                raise GRPCError(Status.RESOURCE_EXHAUSTED, EXHAUSTED[self.engine.refusal])
            request = stream if method.client_streaming else await stream.recv_message()
            answer = getattr(self, method.name)(request)
            reply = GetMessageClass(method.output_type)
            if method.server_streaming:
                async for fields in answer:
                    await stream.send_message(reply(**fields))
            else:
                await stream.send_message(reply(**(await answer or {})))

        return handle

    def authenticate(self, call: str, metadata: Any) -> None:
        if call.startswith("Task"):
            is_known = metadata.get("authorization") == f"Bearer {self.router_token}"
            is_known &= "x-modal-token-secret" not in metadata
        else:
            is_known = metadata.get("x-modal-token-secret") == SECRET
            is_known &= self.engine.refusal != "key"
            is_known &= "x-modal-client-version" in metadata and "x-modal-client-type" in metadata
            if call in SANDBOX_CALLS:
                is_known &= metadata.get("x-modal-auth-token") == self.auth_token
        if not is_known:
            raise GRPCError(Status.UNAUTHENTICATED, "Token not found")

    async def put_blob(self, request: web.Request) -> web.Response:
        self.blobs[request.match_info["id"]] = content = await request.read()
        return web.Response(headers={"ETag": hashlib.md5(content).hexdigest()})

    async def AuthTokenGet(self, _: Any) -> dict[str, Any]:
        return {"token": self.auth_token}

    async def AppGetOrCreate(self, _: Any) -> dict[str, Any]:
        return {"app_id": "ap-standin"}

    async def EnvironmentGetOrCreate(self, _: Any) -> dict[str, Any]:
        metadata = {"name": "main", "settings": {"image_builder_version": "2026.10"}}
        return {"environment_id": "en-standin", "metadata": metadata}

    async def MountBatchedCheckExistence(self, request: Any) -> dict[str, Any]:
        missing = [digest for digest in request.sha256_hex_hashes if digest not in self.files]
        return {"missing_sha256_hex_hashes": missing}

    async def BlobCreate(self, _: Any) -> dict[str, Any]:
        blob = new_id("bl-")
        return {"blob_ids": [blob], "upload_urls": {"items": [f"{self.http_url}/blobs/{blob}"]}}

    async def MountPutFile(self, request: Any) -> dict[str, Any]:
        if request.WhichOneof("data_oneof"):
            content = self.blobs[request.data_blob_id] if request.data_blob_id else request.data
            assert hashlib.sha256(content).hexdigest() == request.sha256_hex
            self.files[request.sha256_hex] = content
            if await self.engine.fault("store") == "slow":
                self.stored_at[request.sha256_hex] = time.monotonic() + SLOW_SEC
        is_due = self.stored_at.get(request.sha256_hex, 0) <= time.monotonic()
        return {"exists": request.sha256_hex in self.files and is_due}

    async def MountGetOrCreate(self, request: Any) -> dict[str, Any]:
        listing = b"".join(file.SerializeToString() for file in request.files)
        mount = "mo-" + hashlib.sha256(listing).hexdigest()[:20]
        self.mounts[mount] = list(request.files)
        return {"mount_id": mount}

    async def SecretGetOrCreate(self, request: Any) -> dict[str, Any]:
        is_owned = request.object_creation_type == api.OBJECT_CREATION_TYPE_ANONYMOUS_OWNED_BY_APP
        if is_owned != bool(request.app_id):
            raise GRPCError(Status.INVALID_ARGUMENT, "only a secret that an app owns names one")
        secret = new_id("st-")
        self.secrets[secret] = dict(request.env_dict)
        return {"secret_id": secret, "metadata": {"keys": list(request.env_dict)}}

    def logins(self, recipe: Any) -> Logins:
        """An image's login serves the registry in its own FROM line."""
        config = recipe.image_registry_config
        if config.registry_auth_type != api.REGISTRY_AUTH_TYPE_STATIC_CREDS:
            return {}
        secret = self.secrets[config.secret_id]
        host = base_image("\n".join(recipe.dockerfile_commands)).split("/")[0]
        self.engine.logins[host] = (secret["REGISTRY_USERNAME"], secret["REGISTRY_PASSWORD"])
        return {host: self.engine.logins[host]}

    async def ImageGetOrCreate(self, request: Any) -> dict[str, Any]:
        recipe = request.image
        key = recipe.SerializeToString(deterministic=True)
        if key not in self.builds or request.force_build:
            folder = tempfile.TemporaryDirectory()
            context = Path(folder.name, "context")
            context.mkdir()
            for file in self.mounts.get(recipe.context_mount_id, []):
                path = context / file.filename.lstrip("/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.files[file.sha256_hex])
                path.chmod(file.mode or 0o644)
            bases = {
                f"FROM {base.docker_tag}": f"FROM {self.engine.images[base.image_id].docker_id}"
                for base in recipe.base_images
            }
            lines = [bases.get(line, line) for line in recipe.dockerfile_commands]
            (context / "Dockerfile").write_text("\n".join(lines))
            self.builds[key] = self.engine.build(context, folder, self.logins(recipe))
        image = self.builds[key]
        return {"image_id": image.id, "result": {"status": RESULTS[image.state]}}

    async def ImageJoinStreaming(self, request: Any) -> AsyncIterator[dict[str, Any]]:
        image = self.engine.images[request.image_id]
        try:
            await asyncio.wait_for(image.settled.wait(), request.timeout)
        except TimeoutError:
            return
        if not request.last_entry_id:
            yield {"task_logs": [{"data": image.log}], "entry_id": "1"}
        yield {"result": {"status": RESULTS[image.state], "exception": image.state}, "eof": True}

    async def SandboxCreateV2(self, request: Any) -> dict[str, Any]:
        fault, wanted = await self.engine.fault("create"), request.definition
        if fault in ("throttle", "quota"):
            policy = api.RPCRetryPolicy(retry_after_secs=0.2 if fault == "throttle" else 6)
            raise GRPCError(Status.RESOURCE_EXHAUSTED, fault, [policy])
        if wanted.name and any(other.name == wanted.name for other in self.live()):
            raise GRPCError(Status.ALREADY_EXISTS, "the name is taken")
        labels = {tag.tag_name: tag.tag_value for tag in request.tags}
        sandbox = Sandbox(new_id("sb-"), wanted.name, labels, wanted.timeout_secs)
        self.engine.vcpus.append(wanted.resources.milli_cpu_max / 1000 * VCPUS_PER_CORE)
        offline = wanted.network_access.network_access_type == api.NetworkAccess.BLOCKED
        await self.engine.create(sandbox, wanted.image_id, offline, wanted.resources.memory_mb_max)
        if fault == "lose":
            raise GRPCError(Status.UNAVAILABLE, "the reply was lost")
        access = await self.SandboxGetCommandRouterAccess(None)
        if fault == "late":
            access["url"] = self.start_late_router()
        task = f"ta-{sandbox.id}V"
        return {"sandbox_id": sandbox.id, "task_id": task, "command_router_access": access}

    def start_late_router(self) -> str:
        """Its port refuses connections at first, as when a sandbox is slow to start."""
        port = socket.socket()
        port.bind(("127.0.0.1", 0))

        async def listen() -> None:
            await asyncio.sleep(SLOW_SEC)
            await Server([self], status_details_codec=Details()).start(sock=port)

        self.engine.tasks.add(asyncio.create_task(listen()))
        return f"http://127.0.0.1:{port.getsockname()[1]}"

    async def SandboxGetByName(self, request: Any) -> dict[str, Any]:
        for sandbox in self.live():
            if sandbox.name == request.name:
                return {"sandbox": entry(sandbox)}
        raise GRPCError(Status.NOT_FOUND, "no such sandbox")

    async def SandboxGetTaskIdV2(self, request: Any) -> dict[str, Any]:
        return {"task_id": f"ta-{request.sandbox_id}V"}

    async def SandboxGetCommandRouterAccess(self, _: Any) -> dict[str, Any]:
        return {"jwt": self.router_token, "url": self.router_url}

    async def SandboxTerminateV2(self, request: Any) -> None:
        await self.engine.delete(self.engine.sandboxes[request.sandbox_id])

    async def SandboxWaitV2(self, request: Any) -> dict[str, Any]:
        is_live = self.engine.sandboxes[request.sandbox_id].is_live
        return {"result": {} if is_live else {"status": "GENERIC_STATUS_TERMINATED"}}

    async def SandboxListPage(self, request: Any) -> dict[str, Any]:
        wanted = {tag.tag_name: tag.tag_value for tag in request.tags}.items()
        found = [sandbox for sandbox in self.live() if wanted <= sandbox.labels.items()]
        # One a page, so that paging is always exercised.
        at = int(request.page_token or 0)
        following = str(at + 1) if at + 1 < len(found) else ""
        return {"sandboxes": map(entry, found[at : at + 1]), "next_page_token": following}

    async def TaskExecStart(self, request: Any) -> None:
        fault, sandbox = (
            await self.engine.fault("exec"),
            self.engine.sandboxes[request.task_id[3:-1]],
        )
        if fault == "expire":
            self.router_token = jwt()
        if fault == "unavailable":
            raise GRPCError(Status.UNAVAILABLE, "the router is away")
        if not sandbox.is_live:
            raise GRPCError(Status.NOT_FOUND, "the task has ended")
        if request.exec_id not in self.commands:
            assert request.stdout_config == router.TASK_EXEC_STDOUT_CONFIG_PIPE
            self.commands[request.exec_id] = await self.start(sandbox, request)
        if fault == "preempt":
            await self.engine.delete(sandbox)
        if fault == "lose":
            raise GRPCError(Status.UNAVAILABLE, "the reply was lost")

    async def start(self, sandbox: Sandbox, request: Any) -> Command:
        argv = list(request.command_args)
        if argv[0] == FILE_TOOL:
            argv[:1] = ["python3", "-c", Path(__file__).with_name("modal_files.py").read_text()]
        options = [f"--workdir={request.workdir}"] if request.workdir else []
        for source in request.secret_sources:
            options += [f"--env={name}={value}" for name, value in source.env.contents.items()]
        return await self.engine.start(sandbox, argv, *options)

    async def TaskSetNetworkAccess(self, request: Any) -> None:
        """All or nothing: no single host can be allowed here."""
        is_online = "*" in request.network_access.allowed_domains
        self.engine.counts["cut_network"] += not is_online
        await self.engine.set_online(self.engine.sandboxes[request.task_id[3:-1]], is_online)

    async def TaskExecStdinWriteStream(self, stream: Any) -> None:
        start = (await stream.recv_message()).start
        command, offset = self.commands[start.exec_id], start.offset
        async for message in stream:
            await command.write(offset, message.data, eof=message.HasField("end"))
            offset += len(message.data)

    async def TaskExecStdinWrite(self, request: Any) -> None:
        try:
            await self.commands[request.exec_id].write(request.offset, request.data, request.eof)
        except OSError:
            raise GRPCError(Status.FAILED_PRECONDITION, "the command has ended") from None

    async def TaskExecStdioRead(self, request: Any) -> AsyncIterator[dict[str, Any]]:
        command = self.commands[request.exec_id]
        output = await asyncio.shield(command.stderr if request.file_descriptor else command.stdout)
        is_cut = await self.engine.fault("read") == "cut"
        output = output[request.offset : len(output) // 2 if is_cut else None]
        for at in range(0, len(output), 1 << 18):
            yield {"data": output[at : at + (1 << 18)]}
        if is_cut:
            raise GRPCError(Status.UNAVAILABLE, "the stream was cut")

    async def TaskExecWait(self, request: Any) -> dict[str, Any]:
        return {"code": await self.commands[request.exec_id].process.wait()}

    def live(self) -> list[Sandbox]:
        return [sandbox for sandbox in self.engine.sandboxes.values() if sandbox.is_live]


def entry(sandbox: Sandbox) -> dict[str, Any]:
    tags = [{"tag_name": name, "tag_value": value} for name, value in sandbox.labels.items()]
    return {"sandbox": {"id": sandbox.id, "name": sandbox.name, "tags": tags}}


async def main(http_port: int, grpc_port: int) -> None:
    modal = Modal(http_port, grpc_port)
    await Server([modal], status_details_codec=Details()).start("127.0.0.1", grpc_port)
    await serve([*modal.engine.control_routes(), web.put("/blobs/{id}", modal.put_blob)], http_port)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
