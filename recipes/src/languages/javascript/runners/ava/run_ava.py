"""Runs AVA, with a process for each file in turn."""

from __future__ import annotations

import os
from typing import Iterator

from node_launch import Command, Start, main


def starts(command: Command, files: list[str]) -> Iterator[Start]:
    places = [os.path.relpath(file, command.folder) for file in files] or command.places
    own = ["--concurrency=1", "--no-worker-threads", "--no-fail-fast"]
    # Otherwise a snapshot that is missing is written, and passes.
    words = ["AVA_FORCE_CI=ci", *command.program, *places, *command.options, *own]
    yield Start(words, preload="ava_hook.cjs")


if __name__ == "__main__":
    main(starts)
