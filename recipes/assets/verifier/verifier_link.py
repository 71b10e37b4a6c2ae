"""A launcher's link to the trusted parent: its job comes in, and its records go out."""

from __future__ import annotations

import json
import os
import re
from typing import Any

MAX_MESSAGE_CHARS = 1000
MAX_ERROR_CHARS = 8000


class Link:
    def __init__(self) -> None:
        path = os.environ.pop("VERIFIER_JOB")
        with open(path, "rb") as file:
            job = json.load(file)
        os.remove(path)
        self.targets: list[str] = job["targets"]
        # The files of the workspace that came from the submission.
        self.submitted: list[str] = job["submitted"]
        self.modules: list[str] = job["modules"]
        self.later: bool = job["later"]
        # Whether to list the tests, and run none.
        self.listing: bool = self.later or job.get("listing", False)
        self.workspace = os.getcwd()
        self.project_dir: str = job.get("project_dir", ".")
        self.options: dict[str, Any] = job["options"]
        self.watched: list[str] = job.get("watched", [])
        # In the names of the canaries, so that a submission cannot bring its own.
        self.nonce: str = os.urandom(8).hex()

        descriptor = int(os.environ.pop("VERIFIER_RECORDS"))
        os.set_inheritable(descriptor, False)
        # Held now, because a test may patch any of these while it is being reported.
        self.stream = os.fdopen(descriptor, "w", buffering=1)
        self.encode = json.JSONEncoder().encode
        self.getpid, self.pid = os.getpid, os.getpid()
        self.addresses = re.compile(r"0x[0-9a-f]{6,}")

    def send(self, kind: str, subject: str = "", outcome: str = "", message: str = "") -> None:
        if self.getpid() == self.pid:
            fields = (kind, subject, outcome, message)
            valid = [field.encode(errors="backslashreplace").decode() for field in fields]
            self.stream.write(self.encode(valid) + "\n")

    def result(self, test: str, outcome: str, message: str = "") -> None:
        if self.nonce not in test:
            self.send(
                "test", test, outcome, self.addresses.sub("0x...", message[:MAX_MESSAGE_CHARS])
            )
        elif outcome == "failed":
            self.send("canary", test.replace(self.nonce, ""))

    def cannot_collect(self, unit: str, error: str) -> None:
        self.send("collection_error", unit, "", error[:MAX_ERROR_CHARS])

    def finish(self, status: int = 0) -> None:
        self.send("exit", "", str(status))
