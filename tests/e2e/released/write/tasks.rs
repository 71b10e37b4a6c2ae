//! The dates and dependencies are those of the other tests, so that the tasks share their layers.

use serde_json::json;

use crate::released::archive::{pack, unwritten};
use crate::released::sample::Sample;
use crate::released::tasks::ARCHIVE;
use crate::support::repo::{BUGGY, Files, OLD_TEST, Repo, SOURCE, TESTS, TITLE};

const PYPROJECT: &str =
    "[project]\nname = 'calc'\nversion = '1'\n[tool.setuptools]\npackages = ['calc']\n";
const UNITTEST: &str = r#"import subprocess, unittest
import calc

class Calc(unittest.TestCase):
    def test_bc(self): self.assertEqual(subprocess.check_output(['bc'], input=b'2*3\n'), b'6\n')
    def test_double(self): self.assertEqual(calc.double(2), 4)
"#;
const CARGO: &str =
    "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nitoa = '1'";
const RUST: &str = r#"pub fn double(n: u32) -> u32 {
    n + 2
}

#[cfg(test)]
mod tests {
    #[test]
    fn shows() { assert_eq!(itoa::Buffer::new().format(7), "7"); }
    #[test]
    fn doubles() { assert_eq!(super::double(2), 4); }
}
"#;
const GO: &str = "package calc\n\nfunc Double(n int) int {\n\treturn n + 2\n}\n";
const GO_TEST: &str = r#"package calc

import "testing"

func TestNothing(t *testing.T) {}

func TestDouble(t *testing.T) {
	t.Run("a number", func(t *testing.T) {
		if Double(2) != 4 {
			t.Error("wrong")
		}
	})
}
"#;

/// Mends the function, and has its test double three in place of two.
fn fixed(text: &str) -> String {
    let changes = [
        ("n + 2", "n * 2"),
        ("(2), 4", "(3), 6"),
        ("(2) == 4", "(3) == 6"),
        ("(2) != 4", "(3) != 6"),
    ];
    changes.iter().fold(text.into(), |text, (old, new)| text.replace(old, new))
}

#[test]
#[ignore = "writes into the checkout; run it once for a release"]
fn sample() {
    let (archive, sample) = (unwritten(ARCHIVE), Sample::new());
    let pytest = OLD_TEST.replace("test_two", "test_double") + "\ndef test_nothing():\n    pass\n";
    let projects: [(&str, Files); 4] = [
        ("pytest", &[("pyproject.toml", PYPROJECT), (SOURCE, BUGGY), (TESTS, &pytest)]),
        ("unittest", &[(SOURCE, BUGGY), ("tests/testcalc.py", UNITTEST)]),
        ("rust", &[("Cargo.toml", CARGO), ("src/lib.rs", RUST)]),
        (
            "go",
            &[
                ("go.mod", "module example.test/calc\ngo 1.21\n"),
                ("calc.go", GO),
                ("calc_test.go", GO_TEST),
            ],
        ),
    ];
    for (name, files) in projects {
        let new = Vec::from_iter(files.iter().map(|(path, text)| (*path, fixed(text))));
        let new = Vec::from_iter(new.iter().map(|(path, text)| (*path, &**text)));
        Repo::new(&sample.project.path(name), files).squash(1, TITLE, &new);
    }
    sample.project.configure(json!({
        "source": {"repo": null, "repos": projects.map(|(name, _)| name)},
        "pipeline": {"options": {"audit": true, "audit_runs": 1}},
    }));
    assert_eq!(
        sample.project.run().last_event()["exported"],
        4,
        "{}",
        sample.project.read("out/skips.jsonl")
    );
    let environment = &sample.lines("out/manifest.jsonl")["unittest-1"]["environment"];
    assert_eq!(environment["test_runner"], "unittest");
    assert_eq!(environment["system_packages"], json!(["bc"]));
    pack(&sample.project.path(""), "out", &archive);
}
