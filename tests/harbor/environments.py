"""Print what each of Harbor's environments can do about the network, as one JSON object.

Start it with Harbor's Python. Most environments cannot be made without their provider's SDK and
key, so their declared capabilities are read from their source.
"""

import ast
import importlib.util
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

PACKAGE = Path(str(importlib.util.find_spec("harbor").origin)).parent  # type: ignore[union-attr]
# What the declarations depend on, for a task of ours and the environment's default options.
CIRCUMSTANCES = {
    "cloud": True,
    "self": SimpleNamespace(
        _compose_mode=False,
        _dynamic_network=True,
        _enable_egress_control=True,
        _gateway_config=None,
        _gateway_profile=None,
    ),
}


def syntax_of(module: str) -> list[ast.AST]:
    path = PACKAGE.parent.joinpath(*module.split("."))
    files = sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    return [node for file in files for node in ast.walk(ast.parse(file.read_text()))]


def calls(module: str, name: str) -> list[ast.Call]:
    found = [node for node in syntax_of(module) if isinstance(node, ast.Call)]
    return [call for call in found if ast.unparse(call.func) == name]


def evaluate(expression: ast.expr) -> Any:
    return eval(ast.unparse(expression), dict(CIRCUMSTANCES))


def network_control(module: str) -> str:
    declarations = calls(module, "EnvironmentCapabilities")
    if not declarations:
        classes = [node for node in syntax_of(module) if isinstance(node, ast.ClassDef)]
        assert "DockerEnvironment" in [ast.unparse(base) for c in classes for base in c.bases]
        return network_control("harbor.environments.docker.docker")
    # An earlier one is for Compose tasks.
    last = max(declarations, key=lambda call: call.lineno)
    declared = {keyword.arg: keyword.value for keyword in last.keywords}
    can_cut, can_switch = (
        name in declared and evaluate(declared[name])
        for name in ("disable_internet", "dynamic_network_policy")
    )
    return "never" if not can_cut else "any time" if can_switch else "at the start"


def main() -> None:
    types = syntax_of("harbor.models.environment_type")
    assignments = [node for node in types if isinstance(node, ast.Assign)]
    names = {f"EnvironmentType.{ast.unparse(node.targets[0])}": node.value for node in assignments}
    found = {}
    for registry in syntax_of("harbor.environments.factory"):
        if isinstance(registry, ast.Dict):
            for key, entry in zip(registry.keys, registry.values, strict=True):
                if key and isinstance(entry, ast.Call) and ast.unparse(entry.func) == "_EnvEntry":
                    name = evaluate(names[ast.unparse(key)])
                    found[name] = network_control(evaluate(entry.args[0]))
    print(json.dumps(found, sort_keys=True))


if __name__ == "__main__":
    main()
