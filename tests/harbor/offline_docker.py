"""Harbor's Docker environment, without the helper images that it pulls to enforce no-network."""

import asyncio
import subprocess
from pathlib import Path

from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.docker import COMPOSE_NO_NETWORK_PATH
from harbor.environments.docker.docker import DockerEnvironment
from harbor.models.task.config import NetworkMode, NetworkPolicy

NETWORK_NAMES = "{{range $name, $_ := .NetworkSettings.Networks}}{{println $name}}{{end}}"


def docker(*arguments: str) -> list[str]:
    """Runs the Docker client and returns the words that it prints."""
    result = subprocess.run(["docker", *arguments], capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"docker {' '.join(arguments)}: {result.stderr.strip()}")
    return result.stdout.split()


class OfflineDocker(DockerEnvironment):
    _starts_offline = False
    _disconnected: tuple[str, ...] = ()

    @staticmethod
    def _requires_egress_control(**_: object) -> bool:
        return False

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        enforced = {"disable_internet": True, "dynamic_network_policy": True}
        own: EnvironmentCapabilities = super().capabilities
        return own.model_copy(update=enforced)

    @property
    def _docker_compose_paths(self) -> list[Path]:
        paths = super()._docker_compose_paths
        return [*paths, COMPOSE_NO_NETWORK_PATH] if self._starts_offline else paths

    async def start(self, force_build: bool) -> None:
        self._starts_offline = self.network_policy.network_mode == NetworkMode.NO_NETWORK
        await super().start(force_build)
        if self._starts_offline:
            networks = await self._networks(await self._container())
            if networks != ("none",):
                raise RuntimeError(f"a container that must have no network is on {networks}")

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        if self._starts_offline:
            raise ValueError("a container that started with no network cannot be given one")
        container = await self._container()
        if network_policy.network_mode == NetworkMode.PUBLIC:
            action = "connect"
        else:
            action = "disconnect"
            self._disconnected = await self._networks(container)
        for network in self._disconnected:
            await asyncio.to_thread(docker, "network", action, network, container)

    async def host_address(self) -> str:
        """The gateway of the container's network, which is this machine as it sees it."""
        template = "{{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}"
        container = await self._container()
        return (await asyncio.to_thread(docker, "inspect", "--format", template, container))[0]

    async def _container(self) -> str:
        result = await self._run_docker_compose_command(["ps", "--quiet", "main"])
        # Compose's warnings come first, in the same stream.
        return (result.stdout or "").split()[-1]

    async def _networks(self, container: str) -> tuple[str, ...]:
        names = await asyncio.to_thread(docker, "inspect", "--format", NETWORK_NAMES, container)
        return tuple(names)
