"""Runs Vitest, one file at a time."""

from __future__ import annotations

import os
from typing import Iterator

from node_launch import Command, Start, main, script


def starts(command: Command, files: list[str]) -> Iterator[Start]:
    filters = [os.path.relpath(file, command.folder) for file in files]
    words = [*command.program, "run", *(filters or command.places), *command.options]
    yield Start([*words, "--passWithNoTests", f"--reporter={script('vitest_reporter.mjs')}"])


if __name__ == "__main__":
    main(starts)
