"""Keeps the time of a launch, and of each test in it.

A test is not charged for waiting for a core, so a busy machine makes no test look like a hang.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

TICK_SEC = 0.05
# Most tests have ended by then, and cost no look at the processes.
QUICK_SEC = 0.1
RUNNING = b'\n["running", '
# Stands for all that tests share: imports, fixtures, and the time between two tests.
SHARED = ""


@dataclass
class Limits:
    usual_sec: float
    # The tests that take long on the reference, and SHARED.
    slow_sec: dict[str, float]
    # A test that uses more memory than this is stopped as a hang is, before it ends the sandbox.
    memory_mb: int = 0
    # The tests to which that applies, if not all.
    greedy: list[str] | None = None
    # How many times its limit the first test of a run must take, to count as a hang.
    patience: float = 1.0


class Load(NamedTuple):
    cpu_sec: float
    memory_mb: float
    wants_a_core: bool


def stat_fields(path: Path) -> list[bytes]:
    with contextlib.suppress(OSError):
        return path.read_bytes().rpartition(b")")[2].split()
    return []


def load_of_descendants() -> Load:
    stats = {
        entry.encode(): stat_fields(Path("/proc", entry, "stat"))
        for entry in filter(str.isdigit, os.listdir("/proc"))
    }
    family, ticks, pages, wants_a_core = [str(os.getpid()).encode()], 0, 0, False
    for parent in family:
        for pid, fields in stats.items():
            if fields and fields[1] == parent:
                family.append(pid)
                ticks += sum(map(int, fields[11:15]))
                pages += int(fields[21])
                with contextlib.suppress(OSError):
                    threads = Path("/proc", pid.decode(), "task").iterdir()
                    wants_a_core |= any(stat_fields(one / "stat")[:1] == [b"R"] for one in threads)
    megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    return Load(ticks / os.sysconf("SC_CLK_TCK"), megabytes, wants_a_core)


@dataclass
class Stopwatch:
    timeout_sec: float
    # How long the launcher may compile, before that counts too.
    compile_sec: float = 0
    limits: Limits | None = None
    has_seen_a_hang: bool = False
    hung: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.started = self.ticked = self.changed = time.monotonic()
        self.compiled_sec = self.longest_shared_sec = self.shared_sec = self.lost_sec = 0.0
        self.spent: dict[str, float] = {}
        self.load: Load | None = None
        # The latest `running` record: where it begins, its tests, and what they are doing.
        self.position = self.searched = 0
        self.tests: list[str] = []
        self.phase = "shared"

    def seconds_left(self) -> float:
        spared = min(self.compiled_sec, self.compile_sec) + self.lost_sec
        return self.started + self.timeout_sec + spared - self.ticked

    def slow_tests(self) -> dict[str, float]:
        return {**self.spent, SHARED: self.longest_shared_sec}

    def is_up(self, records: bytearray) -> bool:
        """Charges the time since the last call to what the records say is running."""
        now = time.monotonic()
        if now - self.ticked < TICK_SEC:
            return False
        elapsed, self.ticked = now - self.ticked, now
        self.follow(records)
        if self.phase == "building":
            self.compiled_sec += elapsed
        elif now - self.changed >= QUICK_SEC and self.charge(elapsed):
            return True
        return self.seconds_left() <= 0

    def follow(self, records: bytearray) -> None:
        end = records.rfind(b"\n")
        start = records.rfind(RUNNING, self.searched, max(end, 0)) + 1
        self.searched = max(end, 0)
        if start > self.position:
            self.position, self.changed, self.shared_sec, self.load = start, self.ticked, 0.0, None
            # A damaged record ends the run when the results are read.
            with contextlib.suppress(ValueError, TypeError):
                _, tests, self.phase, _ = json.loads(records[start : records.find(b"\n", start)])
                self.tests = list(map(str, json.loads(tests)))

    def charge(self, elapsed: float) -> bool:
        """Whether a limit is used up."""
        before, self.load = self.load, load_of_descendants()
        if before and self.load.wants_a_core:
            elapsed = max(0.0, min(elapsed, self.load.cpu_sec - before.cpu_sec))
        if self.phase == "shared":
            self.shared_sec += elapsed
            self.longest_shared_sec = max(self.longest_shared_sec, self.shared_sec)
            is_over = self.is_over(SHARED, self.shared_sec)
            over = self.tests if is_over else []
        else:
            self.spent.update({test: self.spent.get(test, 0.0) + elapsed for test in self.tests})
            over = [test for test in self.tests if self.is_over(test, self.spent[test])]
            is_over = bool(over)
        self.hung = over or self.greedy_tests(self.load)
        # The search for hangs may take its time. A grade is due when Harbor says.
        if self.hung and self.limits and self.limits.patience > 1:
            self.lost_sec = self.ticked - self.changed
        return is_over or bool(self.hung)

    def is_over(self, test: str, spent: float) -> bool:
        if not self.limits:
            return False
        patience = 1.0 if self.has_seen_a_hang else self.limits.patience
        return spent > patience * self.limits.slow_sec.get(test, self.limits.usual_sec)

    def greedy_tests(self, load: Load) -> list[str]:
        if not self.limits or not 0 < self.limits.memory_mb < load.memory_mb:
            return []
        greedy = self.limits.greedy
        return [test for test in self.tests if greedy is None or test in greedy]
