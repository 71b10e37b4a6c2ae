"""Installs a project's packages once, and links them into its workspace.

lock DAY                         prints a lock file for the releases from before that day
fetch MANAGER [NAME...]          installs, and runs the install scripts of all but these packages
add DAY PACKAGE...               installs what the project does not ask for
link                             links it all into the current folder
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Counter, Iterator

VENV = Path("/opt/venv")
SKELETON, WORKSPACE = VENV / "skeleton", Path("/workspace")
SCRIPT_SEC = 600
# After failed downloads, npm 10 says this and exits with 0. Its packages are then empty folders.
GAVE_UP = b"Exit handler never called"
# npm's log of its own work, and how often it may replace one package in the same way.
CHATTER, MAX_PLACINGS = re.compile(rb"npm (sill|verb|http|info|timing)"), 50
KINDS = ("dependencies", "devDependencies", "optionalDependencies")
# Their scripts download a browser, install git hooks or print a notice.
NEVER_RUN = re.compile(
    r"puppeteer.*|@?playwright.*|cypress|electron|.*driver|phantomjs.*|sauce.*|browserstack.*"
    r"|husky|.*git-?hooks|ghooks|yorkie|lefthook|pre-(commit|push)|core-js.*|fsevents|dtrace-provider"
)
# Otherwise a manager would fetch another release of itself, install again before a script, or judge
# the lock file by the day on which it runs.
MANAGER = """#!/bin/sh
export YARN_IGNORE_PATH=1 YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0
export npm_config_manage_package_manager_versions=false npm_config_package_manager_strict=false
export npm_config_verify_deps_before_run=false pnpm_config_verify_deps_before_run=false
export pnpm_config_pm_on_fail=ignore pnpm_config_trust_lockfile=true
export pnpm_config_minimum_release_age=0 pnpm_config_trust_policy=off
exec {} "$@"
"""
BROWSER = """#!/bin/sh
exec /usr/lib/chromium/chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \\
    --no-first-run --disable-background-networking --disable-component-update --disable-sync "$@"
"""
# Where one release or another of Playwright looks for its own build.
BROWSER_PLACES = (
    "linux/chrome",
    "linux64/chrome",
    "linux/headless_shell",
    "headless-shell-linux64/chrome-headless-shell",
)


def run(*words: object, check: bool = True, folder: Path = SKELETON) -> bool:
    command, status, placings = list(map(str, words)), 0, Counter[bytes]()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        for line in process.stdout or []:
            if not CHATTER.match(line):
                sys.stderr.buffer.write(line)
                sys.stderr.flush()
            status |= GAVE_UP in line
            # Among peers, it may replace two releases by each other for ever.
            placings[line] += b" REPLACE " in line
            if placings[line] > MAX_PLACINGS:
                process.kill()
    status = process.returncode or status
    if check and status:
        sys.exit(status)
    return not status


def manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "package.json").read_text(encoding="utf-8-sig")))


def program(name: str, text: str) -> None:
    (VENV / "bin" / name).write_text(text)
    (VENV / "bin" / name).chmod(0o755)


def own_folders() -> Iterator[Path]:
    for folder, children, names in os.walk(SKELETON):
        children[:] = sorted(set(children) - {"node_modules"})
        if "package.json" in names:
            yield Path(folder)


def installed() -> Iterator[Path]:
    """Each package once, the innermost first."""
    for folder, _, names in os.walk(SKELETON, topdown=False):
        if "package.json" in names and re.search(r"node_modules/(@[^/]+/)?[^@./][^/]*$", folder):
            yield Path(folder)


def set_variables() -> None:
    node = Path(str(shutil.which("node"))).resolve()
    given = os.environ.get
    variables = {
        "HOME": "/tmp/home",
        "CI": "1",
        "NODE_EXTRA_CA_CERTS": given("SSL_CERT_FILE"),
        "YARN_HTTPS_PROXY": given("https_proxy"),
        # The default is a minute, for each host that is down.
        "npm_config_fetch_retry_maxtimeout": "10000",
        "npm_config_nodedir": str(node.parents[1]),
        **{f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")},
    }
    os.environ.update({name: value for name, value in variables.items() if value})
    os.makedirs("/tmp/home", exist_ok=True)


def registry_in_use() -> str:
    return subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip("/\n")


def with_npm(top: Path, npm: str) -> None:
    """Without an address for each archive, npm would fetch the whole history of each package."""
    path = next(filter(Path.exists, (top / "npm-shrinkwrap.json", top / "package-lock.json")))
    text, registry = path.read_text(), registry_in_use()
    locked = json.loads(text)
    entries = list((locked.get("packages") or locked.get("dependencies", {})).items())
    for place, entry in entries:
        entries += [] if "packages" in locked else entry.get("dependencies", {}).items()
        name, version = entry.get("name", place.split("node_modules/")[-1]), entry.get("version")
        if "integrity" in entry and re.match(r"\d", version or ""):
            archive = f"{name.rpartition('/')[2]}-{version}.tgz"
            entry.setdefault("resolved", f"{registry}/{name}/-/{archive}")
    path.write_text(json.dumps(locked))
    words = [npm, "ci", "--ignore-scripts"]
    # That option leaves out the peers that a lock file has, so it comes second.
    if not run(*words, check=False, folder=top):
        run(*words, "--legacy-peer-deps", folder=top)
    path.write_text(text)


def with_yarn(top: Path, is_classic: bool) -> None:
    registry = registry_in_use()
    if is_classic:
        # The lock file names the registry that its author used.
        address = r'(?m)^(  resolved "?)https?://[^"\s]*?(/(?:@[^/"\s]+/)?[^/"\s]+/-/)'
        text = (top / "yarn.lock").read_text()
        (top / "yarn.lock").write_text(re.sub(address, lambda at: at[1] + registry + at[2], text))
        options = ["--frozen-lockfile", "--ignore-scripts", "--ignore-engines", "--no-progress"]
        run("yarn", "install", *options, "--registry", registry, folder=top)
        (top / "yarn.lock").write_text(text)
        return
    os.environ.update(YARN_NPM_REGISTRY_SERVER=registry, YARN_UNSAFE_HTTP_WHITELIST="127.0.0.1")
    os.environ.update(YARN_ENABLE_SCRIPTS="0", YARN_CACHE_FOLDER="/tmp/home/yarn")
    run("yarn", "install", "--immutable", folder=top)


def install(top: Path, manager: str) -> None:
    """`manager` is `npm`, or a package with its release. Any further words are for its install."""
    package, *options = manager.split()
    if package == "npm":
        with_npm(top, "npm")
        return
    if package.startswith("npm@"):
        run("npm", "install", "--ignore-scripts", "--prefix", "/tmp/home/npm", package)
        with_npm(top, "/tmp/home/npm/node_modules/.bin/npm")
        return
    name = "pnpm" if package.startswith("pnpm") else "yarn"
    run("npm", "install", "--ignore-scripts", "--prefix", VENV / "manager", package)
    program(name, MANAGER.format(VENV / "manager/node_modules/.bin" / name))
    if name == "yarn":
        with_yarn(top, package.startswith("yarn@"))
    else:
        run("pnpm", "install", "--frozen-lockfile", "--ignore-scripts", *options, folder=top)


def run_scripts(skipped: list[str]) -> None:
    """A script must succeed or be left out, so that no later build of the task silently differs."""
    node_gyp = Path(os.environ["npm_config_nodedir"], "lib/node_modules/npm")  # noqa: SIM112
    failed = []
    for folder in installed():
        try:
            own = manifest(folder)
        except (ValueError, TypeError):
            # A package's own tests may hold a broken one.
            continue
        scripts = dict(own["scripts"]) if isinstance(own.get("scripts"), dict) else {}
        if (folder / "binding.gyp").exists() and own.get("gypfile", True):
            scripts.setdefault("install", "node-gyp rebuild")
        steps = [scripts[at] for at in ("preinstall", "install", "postinstall") if scripts.get(at)]
        name = str(own.get("name"))
        if steps and name not in skipped and not NEVER_RUN.fullmatch(name):
            path = [*(above / "node_modules/.bin" for above in (folder, *folder.parents))]
            path += node_gyp.glob("**/node-gyp-bin")
            variables = {"PATH": ":".join(map(str, [*path, os.environ["PATH"]]))}
            variables.update(INIT_CWD=str(folder), npm_package_name=name)
            words = ["timeout", str(SCRIPT_SEC), "sh", "-c", " && ".join(f"({s})" for s in steps)]
            quiet = subprocess.DEVNULL
            if subprocess.call(
                words, cwd=folder, env={**os.environ, **variables}, stdout=quiet, stderr=quiet
            ):
                failed.append(f"the install script of {name} failed")
    if failed:
        sys.exit("\n".join(failed))


def point_at_the_workspace(top: Path, own: list[Path]) -> None:
    """A release of one of the project's own packages could hold the fix."""
    members = {manifest(folder).get("name"): folder for folder in own}
    links = {}
    for folder in own:
        names = [name for kind in KINDS for name in manifest(folder).get(kind) or {}]
        for name in names:
            if members.get(name, folder) != folder:
                links[folder / "node_modules" / name] = members[name]
    for holder, children, names in os.walk(SKELETON):
        for path in (Path(holder, name) for name in children + names):
            if "node_modules" in holder and path.is_symlink() and path.resolve() in own:
                links[path] = path.resolve()
    for path, member in links.items():
        subprocess.check_call(["rm", "-rf", path])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(WORKSPACE / member.relative_to(SKELETON))


def offer_the_browser() -> None:
    program("task-browser", BROWSER)
    for listing in (folder / "browsers.json" for folder in installed()):
        is_playwright = listing.parent.name == "playwright-core" and listing.exists()
        for own in json.loads(listing.read_text())["browsers"] if is_playwright else []:
            folder = VENV / "browsers" / f"{own['name'].replace('-', '_')}-{own['revision']}"
            for place in BROWSER_PLACES if own["name"].startswith("chromium") else []:
                path = folder / f"chrome-{place}"
                path.parent.mkdir(parents=True, exist_ok=True)
                if not path.is_symlink():
                    path.symlink_to(VENV / "bin/task-browser")


def fetch(top: Path, manager: str, *skipped: str) -> None:
    own = list(own_folders())
    install(top, manager)
    if (top / "patches").is_dir() and (top / "node_modules/.bin/patch-package").exists():
        run("node_modules/.bin/patch-package", folder=top)
    run_scripts(list(skipped))
    point_at_the_workspace(top, own)
    if os.path.exists("/usr/lib/chromium"):
        offer_the_browser()


def lock(top: Path, day: str) -> None:
    words = ["npm", "install", "--package-lock-only", "--ignore-scripts", f"--before={day}"]
    # Until 2021 no tool installed peers unasked.
    if day < "2021" or not run(*words, "--loglevel=silly", check=False, folder=top):
        run(*words, "--legacy-peer-deps", folder=top)
    locked = json.loads((top / "package-lock.json").read_text())
    locked.pop("dependencies", None)
    for entry in locked["packages"].values():
        if re.match(r"https?://.*(/-/|/link/)", entry.get("resolved", "")):
            del entry["resolved"]
    print(json.dumps({**locked, "lockfileVersion": 3}, indent=1))


def link() -> None:
    """Each `node_modules` is a folder of links, in which tools can keep their caches."""
    pairs = [(folder, WORKSPACE / folder.relative_to(SKELETON)) for folder in own_folders()]
    for source, place in [*pairs, (VENV, Path.cwd())]:
        names = os.listdir(source / "node_modules") if (source / "node_modules").is_dir() else []
        for name in names if place.is_dir() else []:
            path = place / "node_modules" / name
            path.parent.mkdir(exist_ok=True)
            if name != ".cache" and not os.path.lexists(path):
                path.symlink_to(source / "node_modules" / name)


def main(action: str, *given: str) -> None:
    if action == "link":
        link()
        return
    set_variables()
    if action == "lock":
        lock(Path.cwd(), *given)
    elif action == "fetch":
        fetch(Path.cwd(), *given)
    else:
        options = ["--ignore-scripts", "--legacy-peer-deps", f"--before={given[0]}"]
        run("npm", "install", "--prefix", VENV, *options, "--", *given[1:])
    run("chmod", "-R", "a+rX", VENV)
    shutil.rmtree("/tmp/home", ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
