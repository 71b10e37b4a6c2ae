"""A loopback front for a real image registry, with the token flow and the manners of Docker Hub.

Usage: registry_server.py PORT REGISTRY_PORT

A push creates a missing repository. It is public if its name has the word `open`, or if it is
`half/slipway-verifier`. To a stranger, one that is private and one that is missing look alike.
"""

from __future__ import annotations

import asyncio
import re
import sys

from aiohttp import BasicAuth, ClientSession, web
from engine import new_id, serve

# In Base64 this has characters that differ between the two alphabets.
LOGIN = BasicAuth("owner", "pass~~~word???")
ROUTE = re.compile(r"/v2/(.+)/(?:manifests|blobs|tags)/.*")


def refusal(challenge: str) -> web.Response:
    body = {"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}
    return web.json_response(body, status=401, headers={"WWW-Authenticate": challenge})


class Front:
    def __init__(self, port: int, registry: ClientSession) -> None:
        self.challenge = f'Bearer realm="http://127.0.0.1:{port}/token",service="stand-in"'
        self.registry = registry
        self.existing: set[str] = set()
        # What each token may pull. The owner's may do anything.
        self.grants: dict[str, set[str] | None] = {}

    async def token(self, request: web.Request) -> web.Response:
        given = request.headers.get("Authorization")
        if request.query.get("service") != "stand-in" or given not in (None, LOGIN.encode()):
            return refusal('Basic realm="stand-in"')
        asked = {scope.split(":")[1] for scope in request.query.getall("scope", [])}
        public = {name for name in asked if "open" in name or name == "half/slipway-verifier"}
        token = new_id("")
        self.grants[token] = None if given else public & self.existing
        return web.json_response({"token": token})

    async def forward(self, request: web.Request) -> web.Response:
        route = ROUTE.fullmatch(request.path)
        name = route[1] if route else ""
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        granted = self.grants.get(token, set())
        if granted is not None and not (name in granted and request.method in ("GET", "HEAD")):
            return refusal(self.challenge + (f',scope="repository:{name}:pull"' if name else ""))
        if request.method == "PUT" and "/manifests/" in request.path:
            self.existing.add(name)
        headers = request.headers.copy()
        headers.popall("Transfer-Encoding", None)
        async with self.registry.request(
            request.method,
            request.rel_url,
            headers=headers,
            data=request.content if request.body_exists else None,
        ) as answer:
            body = await answer.read()
            return web.Response(status=answer.status, headers=answer.headers, body=body)


async def main(port: int, registry_port: int) -> None:
    async with ClientSession(f"http://127.0.0.1:{registry_port}") as registry:
        front = Front(port, registry)
        routes = [web.get("/token", front.token), web.route("*", "/v2/{rest:.*}", front.forward)]
        await serve(routes, port)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
