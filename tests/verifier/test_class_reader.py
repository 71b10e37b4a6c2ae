import json
import runpy

import pytest


@pytest.mark.parametrize(
    ("jar", "holds_the_fix"),
    [
        ("/workspace/build/libs/calc-2.0.0-SNAPSHOT.jar", False),
        ("/workspace/target/lib/calc-2.0.0.jar", True),
        ("/opt/venv/m2/calc-2.0.0-SNAPSHOT.jar", True),
        ("/opt/venv/m2/calc-2.1.jar", True),
        ("/opt/venv/m2/calc-1.9.jar", False),
    ],
)
def test_a_later_release_holds_the_fix_but_not_the_install_s_own_jar(
    verifier_folder, tmp_path, jar, holds_the_fix
):
    script = verifier_folder.parents[1] / "src/languages/jvm/class_reader.py"
    reader = runpy.run_path(str(script))["reader"]
    described = tmp_path / "described.json"
    described.write_text(json.dumps({"records": [["release", "calc", "2.0.0-SNAPSHOT"]]}))
    reader.__globals__["DESCRIBED"] = str(described)
    source_of = reader([{"path": "src/main/java/calc/Calc.java", "old": "", "new": ""}])
    found = source_of(f"{jar}!org/calc/Calc.class", b"", jar.startswith("/workspace"))
    assert bool(found) == holds_the_fix
