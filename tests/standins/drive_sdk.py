"""Takes a provider's official SDK through Slipway's flow on its stand-in, and prints what it saw.

Usage: drive_sdk.py modal|daytona BASE_IMAGE [TASK]

Given a task, it has Daytona's SDK build both of its images too, and try logins, regions and
network policies.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

URL_VARIABLES = {"modal": "MODAL_SERVER_URL", "daytona": "DAYTONA_V2_API_URL"}
TASK_IMAGES = ("environment", "tests")
LABELS = {"driven-by": "sdk"}
JOB = "cat /built /given; tail -n +3 /proc/net/dev | cut -d: -f1 | xargs; exit 7"


def require_loopback(provider: str) -> None:
    """Without its variable, either SDK goes to the real service. So it is not even imported."""
    urls = os.environ.get(URL_VARIABLES[provider], "").split(",")
    proxies = [name for name in os.environ if name.lower().endswith("_proxy")]
    if proxies or any(urlsplit(url).hostname != "127.0.0.1" for url in urls):
        sys.exit(
            f"refusing to start: {URL_VARIABLES[provider]} must be on 127.0.0.1, with no proxy"
        )


def drive_modal(base_image: str, folder: Path) -> dict[str, object]:
    import modal

    (folder / "Dockerfile").write_text(f"FROM {base_image}\nCOPY word /word\nRUN cp /word /built\n")
    app = modal.App.lookup("slipway", create_if_missing=True)
    login = modal.Secret.from_dict({"REGISTRY_USERNAME": "me", "REGISTRY_PASSWORD": "word"})
    image = modal.Image.from_dockerfile(
        folder / "Dockerfile", context_dir=folder, registry_secret=login
    )
    sandbox = modal.Sandbox.create(
        "sleep", "infinity", app=app, image=image, block_network=True, timeout=120,
        memory=(256, 256), tags=LABELS,
    )  # fmt: skip
    upload = sandbox.exec("sh", "-c", "cat >/given")
    upload.stdin.write(b"way\n")
    upload.stdin.write_eof()
    upload.stdin.drain()
    upload.wait()
    job = sandbox.exec("sh", "-c", JOB, timeout=60)
    output, code = job.stdout.read(), job.wait()
    listed = [found.object_id for found in modal.Sandbox.list(app_id=app.app_id, tags=LABELS)]
    sandbox.terminate()
    return {"output": output, "code": code, "listed": listed == [sandbox.object_id]}


def drive_daytona(base_image: str, folder: Path) -> dict[str, object]:
    from daytona import Daytona, v2

    image = v2.ImageBuilder.from_registry(base_image).add_local_file(folder / "word", "/word")
    with Daytona() as client:
        sandbox = client.v2.create_from_build(
            image.run_commands("cp /word /built"),
            labels=LABELS,
            network_policy={"block_all": True},
            lifecycle_policy={"timeout_seconds": 120, "on_timeout": "delete"},
        )
        sandbox.wait()
        (folder / "given").write_text("way\n")
        sandbox.fs.upload_file(folder / "given", "/given")
        job = sandbox.exec(argv=["sh", "-c", JOB])
        sandbox.fs.download_file("/given", folder / "back")
        assert (folder / "back").read_text() == "way\n"
        listed = [found.id for found in client.v2.search(labels=LABELS).items]
        sandbox.delete()
    return {"output": job.output, "code": job.exit_code, "listed": listed == [sandbox.id]}


def build_on_daytona(task: Path, base_image: str, folder: Path) -> dict[str, object]:
    from daytona import Daytona, v2

    def build(context: Path) -> v2.Image:
        image = client.v2.images.build_from_context(context)
        while image.status in ("pending", "building"):
            image = client.v2.images.get(image.id, wait="ready")
        return image

    (folder / "Dockerfile").write_text(f"FROM {base_image}\nRUN false\n")
    with Daytona() as client:
        built = [build(task / name) for name in TASK_IMAGES]
        verifier = client.v2.create(built[-1].id)
        verifier.wait()
        has_tests = verifier.exec(argv=["test", "-x", "/tests/test.sh"]).exit_code == 0
        verifier.delete()
        failed = build(folder).last_build
    cause = failed.cause if failed else None
    return {"built": [image.status for image in built], "has_tests": has_tests, "cause": cause}


def manage_daytona(base_image: str, folder: Path) -> dict[str, object]:
    from daytona import Daytona, v2

    seen: dict[str, object] = {}
    with Daytona() as client:
        for host in ("a.example.invalid", "b.example.invalid"):
            client.v2.registries.set(host, username="me", password="word", kind="basic")
        seen["registries"] = [stored.host for stored in client.v2.registries.iter()]
        image = client.v2.images.pull(base_image, region="there", idle_expiry_seconds=60)
        seen["imported"] = image.region
        try:
            client.v2.images.build_from_context(folder, region="bare")
        except v2.DaytonaError as error:
            seen["bare"] = type(error).__name__
        sandbox = client.v2.create(image.id, region="there")
        sandbox.wait()
        etag = sandbox.get_network_policy().etag
        policy = sandbox.update_network_policy(network_policy={"block_all": True}, if_match=etag)
        seen["blocked"] = policy.applied is not None and policy.applied.block_all
        sandbox.delete()
    return seen


def main(provider: str, base_image: str, task: str = "") -> None:
    require_loopback(provider)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MODAL_CONFIG_PATH=f"{folder}/missing", DAYTONA_SANDBOX_EVENTS="0")
        Path(folder, "word").write_text("slip")
        drive = drive_modal if provider == "modal" else drive_daytona
        print(json.dumps(drive(base_image, Path(folder))))
        if task:
            print(json.dumps(build_on_daytona(Path(task), base_image, Path(folder))))
            print(json.dumps(manage_daytona(base_image, Path(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
