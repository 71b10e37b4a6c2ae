# Runs the task's verifier, and prints its verdict as SWE-bench's harness reads one.
import json
import subprocess
from pathlib import Path

# The tests' own output could pass for results.
subprocess.run(["sh", "/tests/test.sh"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
reward = float(Path("/logs/verifier/reward.txt").read_text())
details = json.loads(Path("/logs/verifier/reward-details.json").read_text())
spec = json.loads(Path("/tests/verifier/spec.json").read_text())
failed = set() if reward >= 1 else details.get("not_passed") or spec["fail_to_pass"]
for test in spec["fail_to_pass"] + spec["pass_to_pass"]:
    print("[FAILED]" if test in failed else "[PASSED]", test)
