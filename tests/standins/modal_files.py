"""Stands in for the program through which Modal's SDK reads and writes a sandbox's files.

It runs inside the sandbox. Usage: modal_files.py COMMAND_AS_JSON
"""

import json
import sys
from pathlib import Path

ERROR_KINDS: dict[type, str] = {
    FileNotFoundError: "NotFound",
    NotADirectoryError: "NotDirectory",
    IsADirectoryError: "IsDirectory",
}


def describe(path: Path) -> dict[str, object]:
    status = path.lstat()
    kind = "symlink" if path.is_symlink() else "directory" if path.is_dir() else "file"
    return {
        "name": path.name, "path": str(path), "type": kind, "size": status.st_size,
        "mode": status.st_mode, "permissions": f"{status.st_mode & 0o7777:04o}",
        "owner": path.owner(), "group": path.group(), "modified_time": status.st_mtime,
    }  # fmt: skip


def main(command: str) -> None:
    [(verb, fields)] = json.loads(command).items()
    path = Path(fields["path"])
    if verb == "WriteFile":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sys.stdin.buffer.read())
    elif verb == "ReadFile":
        sys.stdout.buffer.write(path.read_bytes())
    elif verb == "ListFiles":
        print(json.dumps([describe(entry) for entry in path.iterdir()]))
    else:
        sys.exit(f"the stand-in lacks {verb}")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except OSError as error:
        kind = ERROR_KINDS.get(type(error), "Io")
        sys.exit(json.dumps({"error_kind": kind, "message": error.strerror}))
