"""Starts the servers that the tests need, on this machine's loopback, unless they are running.

Each starts empty, and runs until its sandbox ends. Any arguments are a command to run afterwards.
With `--prepare`, which is for the image's build, it makes the data that each starts from.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Dict

Service = Dict[str, Any]

HOME = Path("/opt/venv/services")
POSTGRES = Path("/opt/tools/postgresql/bin")
MYSQL = Path("/opt/tools/mysql-server/bin")
REDIS = Path("/opt/tools/redis-server/bin")
CLIENTS = [POSTGRES / name for name in ("psql", "createdb", "dropdb", "pg_dump", "pg_isready")]
CLIENTS += [REDIS / "redis-cli", REDIS / "redis-server"]
NOBODY = 65534
PATIENCE_SEC = 60

POSTGRES_SETTINGS = (
    "fsync=off",
    "synchronous_commit=off",
    "autovacuum=off",
    "max_prepared_transactions=10",
    "shared_buffers=32MB",
    "unix_socket_directories=",
    # A container's /dev/shm is small, and would outlast a server that is killed.
    "dynamic_shared_memory_type=mmap",
)
MYSQL_SETTINGS = (
    "--innodb-redo-log-capacity=8M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-use-native-aio=0",
    "--skip-innodb-doublewrite",
    "--skip-log-bin",
    "--default-authentication-plugin=mysql_native_password",
)
HTTPBIN = """import sys
sys.path.insert(0, sys.argv[1])
from httpbin import app
app.run("127.0.0.1", int(sys.argv[2]), threaded=True)"""


def give_up_root() -> None:
    """The databases refuse to run as root."""
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)


def new_folder() -> Path:
    # A root's own place for temporary files may be closed to others.
    return Path(tempfile.mkdtemp(prefix="service-", dir="/tmp" if os.geteuid() == 0 else None))


def hand_over(folder: Path) -> None:
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)


def run(folder: Path, *command: str | Path, text: str = "") -> None:
    subprocess.run(command, input=text.encode(), cwd=folder, preexec_fn=give_up_root, check=True)


def mysqld(data: Path) -> list[str]:
    return [str(MYSQL / "mysqld"), "--no-defaults", f"--datadir={data}", *MYSQL_SETTINGS]


def prepare_postgres(service: Service, folder: Path) -> None:
    options = ("--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8")
    run(folder, POSTGRES / "initdb", "--no-sync", "--wal-segsize=1", *options, "data")
    # A client that names no account gives its user's name.
    users = {"root", "nobody", "learner", "verifier", *service["users"]}
    lines = [f'CREATE ROLE "{name}" SUPERUSER LOGIN' for name in sorted(users - {"postgres"})]
    databases = {*service["users"], *service["databases"]} - {"postgres", "template1"}
    lines += [f'CREATE DATABASE "{name}"' for name in sorted(databases)]
    run(
        folder,
        POSTGRES / "postgres",
        "--single",
        "-D",
        "data",
        "postgres",
        text="\n".join(lines) + "\n",
    )


def prepare_mysql(service: Service, folder: Path) -> None:
    lines = [f"CREATE DATABASE IF NOT EXISTS `{name}`" for name in service["databases"]]
    for name, password in {"root": "", **service["users"]}.items():
        account = f"'{name}'@'localhost'"
        lines += [
            f"CREATE USER IF NOT EXISTS {account}",
            f"ALTER USER {account} IDENTIFIED BY '{password}'",
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION",
        ]
    script = folder / "start.sql"
    script.write_text("".join(f"{line};\n" for line in lines))
    run(folder, *mysqld(folder / "data"), "--initialize-insecure", f"--init-file={script}")


def prepare(services: list[Service]) -> None:
    makers = {"postgres": prepare_postgres, "mysql": prepare_mysql}
    for service in (own for own in services if own["kind"] in makers):
        folder = new_folder()
        hand_over(folder)
        makers[service["kind"]](service, folder)
        shutil.copytree(folder / "data", HOME / service["kind"])
        shutil.rmtree(folder)
    subprocess.run(["chmod", "-R", "a+rX", HOME], check=True)
    for client in filter(Path.exists, CLIENTS):
        with contextlib.suppress(FileExistsError):
            (HOME.parent / "bin" / client.name).symlink_to(client)


def command_of(kind: str, port: str, folder: Path) -> list[str]:
    if kind == "redis":
        return [
            str(REDIS / "redis-server"),
            "--port",
            port,
            "--bind",
            "127.0.0.1",
            "-::1",
            "--save",
            "",
        ]
    if kind == "httpbin":
        return [sys.executable, "-I", "-S", "-c", HTTPBIN, str(HOME / kind), port]
    data = folder / "data"
    shutil.copytree(HOME / kind, data)
    data.chmod(0o700)
    if kind == "postgres":
        settings = (f"--{setting}" for setting in POSTGRES_SETTINGS)
        return [str(POSTGRES / "postgres"), "-D", str(data), "-p", port, *settings]
    network = [f"--port={port}", "--bind-address=127.0.0.1", "--mysqlx=0", "--socket=socket"]
    return [*mysqld(data), *network, f"--tmpdir={folder}"]


def is_ready(service: Service) -> bool:
    # It listens before it takes queries.
    if service["kind"] == "postgres":
        ask = [str(POSTGRES / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(service["port"])]
        return subprocess.run([*ask, "-U", "postgres"], env={}).returncode == 0
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", service["port"])) == 0


def start(service: Service) -> tuple[subprocess.Popen[bytes], Path]:
    folder = new_folder()
    command = command_of(service["kind"], str(service["port"]), folder)
    hand_over(folder)
    with open(folder / "log", "wb") as log:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env={"LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=give_up_root,
        )
    return server, folder / "log"


def main(arguments: list[str]) -> None:
    services = json.loads((HOME / "all.json").read_bytes())
    if arguments == ["--prepare"]:
        prepare(services)
        return
    deadline = time.monotonic() + PATIENCE_SEC
    for service, (server, log) in [(own, start(own)) for own in services if not is_ready(own)]:
        while not is_ready(service):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{service['kind']} did not start: {log.read_text()[-2000:]}")
            time.sleep(0.02)
    if arguments:
        os.execvp(arguments[0], arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
