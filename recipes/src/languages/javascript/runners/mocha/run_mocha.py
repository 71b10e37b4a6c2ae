"""Runs Mocha in one process. Its hook leaves out the files that are not wanted."""

from __future__ import annotations

from typing import Iterator

from node_launch import Command, Start, main, script


def starts(command: Command, _files: list[str]) -> Iterator[Start]:
    own = ["--require", script("mocha_hook.cjs"), "--reporter", "dot"]
    yield Start([*command.program, *command.options, *own, *command.places])


if __name__ == "__main__":
    main(starts)
