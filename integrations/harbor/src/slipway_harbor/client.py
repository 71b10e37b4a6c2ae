"""Requests to `producer serve`. The only user of httpx."""

import asyncio
import json
import os
import random
import time
from typing import Any
from urllib.parse import urlsplit

import httpx

DEFAULT_URL = "http://127.0.0.1:8321"
LOOPBACK = {"127.0.0.1", "localhost", "::1"}
# Long enough for the service to be restarted.
PATIENCE_SEC = 60


class ServiceError(RuntimeError):
    """The service gave no result. `word` is its own for why, or `unreachable`."""

    def __init__(self, word: str, message: str) -> None:
        super().__init__(f"{word}: {message}")
        self.word = word


class Client:
    def __init__(self, url: str | None = None) -> None:
        self.url = url or os.environ.get("SLIPWAY_SERVE_URL") or DEFAULT_URL
        token = os.environ.get("SLIPWAY_SERVE_TOKEN", "").strip()
        self._http = httpx.AsyncClient(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # The service bounds each command, and Harbor each phase.
            timeout=httpx.Timeout(None, connect=20),
            trust_env=urlsplit(self.url).hostname not in LOOPBACK,
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def ask(self, method: str, path: str, **request: Any) -> Any:
        return json.loads(await self.send(method, path, **request))

    async def send(
        self, method: str, path: str, *, may_repeat: bool = False, **request: Any
    ) -> bytes:
        """Waits while the service is full. With `may_repeat`, it also waits out a restart."""
        deadline = time.monotonic() + PATIENCE_SEC
        while True:
            try:
                return await self._send_once(method, path, request)
            except ServiceError as error:
                if error.word == "busy":
                    deadline = time.monotonic() + PATIENCE_SEC
                elif error.word not in ("unreachable", "stopping") or not may_repeat:
                    raise
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(random.uniform(0.5, 1.5))

    async def _send_once(self, method: str, path: str, request: dict[str, Any]) -> bytes:
        try:
            response = await self._http.request(method, path, **request)
        except httpx.TransportError as error:
            message = f"is `producer serve` running at {self.url}? {error!r}"
            raise ServiceError("unreachable", message) from error
        if response.is_success:
            return response.content
        if response.headers.get("content-type") != "application/json":
            raise ServiceError("unreachable", f"{self.url} answered {response.status_code}")
        raise ServiceError(response.json()["error"], response.json()["message"])
