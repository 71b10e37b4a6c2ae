"""Runs `vf-eval` on an engine that has no default network and no public registry.

Its Docker runtime needs both to cut a container's network. Here the container shares this
machine's network, where the scripted model is. All else is as `verifiers` has it.
"""

import uuid

from verifiers.v1.cli.eval.main import main
from verifiers.v1.runtimes.container import cli
from verifiers.v1.runtimes.docker import DockerRuntime


async def start(self: DockerRuntime) -> None:
    self._container = self.info.id = f"vf-{uuid.uuid4().hex}"
    variables = [f"--env={name}={value}" for name, value in self.env.items()]
    options = ["--detach", "--network=host", "--entrypoint=sleep", f"--name={self._container}"]
    options.append(f"--workdir={self.config.workdir}")
    started = await cli("docker", "run", *options, *variables, self.config.image, "900")
    if started.exit_code != 0:
        raise RuntimeError(started.stderr)


async def leave_the_network(self: DockerRuntime, routes: list[str] | None) -> None:
    pass


if __name__ == "__main__":
    replaced = {
        "start": start,
        "prepare_execution": leave_the_network,
        "host_url": lambda _, url: url,
    }
    for name, method in replaced.items():
        setattr(DockerRuntime, name, method)
    main()
