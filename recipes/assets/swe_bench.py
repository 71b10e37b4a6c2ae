# Runs the task's verifier with no network, and prints its verdict as SWE-bench's harness reads one.
import ctypes
import fcntl
import json
import socket
import struct
import subprocess
import sys
from pathlib import Path

if ctypes.CDLL(None).unshare(0x40000000) != 0:
    sys.exit("the tests cannot be cut off from the network")
with socket.socket(type=socket.SOCK_DGRAM) as any_socket:
    fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
# The tests' own output could pass for results.
subprocess.run(["sh", "/tests/test.sh"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
reward = float(Path("/logs/verifier/reward.txt").read_text())
details = json.loads(Path("/logs/verifier/reward-details.json").read_text())
spec = json.loads(Path("/tests/verifier/spec.json").read_text())
failed = set() if reward >= 1 else details.get("not_passed") or spec["fail_to_pass"]
for test in spec["fail_to_pass"] + spec["pass_to_pass"]:
    print("[FAILED]" if test in failed else "[PASSED]", test)
