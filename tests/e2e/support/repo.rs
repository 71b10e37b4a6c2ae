//! Builds small git repositories with merged pull requests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub type Files<'a> = &'a [(&'a str, &'a str)];

pub const BUGGY: &str = "def double(n):\n    return n + 2\n";
pub const FIXED: &str = "def double(n):\n    return n * 2\n";
pub const OLD_TEST: &str = "import calc\n\ndef test_two():\n    assert calc.double(2) == 4\n";
pub const NEW_TEST: &str = "import calc\n\ndef test_two():\n    assert calc.double(2) == 4\n\ndef test_three():\n    assert calc.double(3) == 6\n";
pub const SOURCE: &str = "calc/__init__.py";
pub const TESTS: &str = "tests/test_calc.py";
pub const TITLE: &str = "Doubling gives the wrong result for most numbers";

/// A test file that any runner takes, in which a module must double these numbers.
pub fn cases(module: &str, numbers: &[u32]) -> String {
    let case = |n: &u32| {
        format!("    def test_{n}(self):\n        self.assertEqual(double({n}), {})\n", n * 2)
    };

    let cases = String::from_iter(numbers.iter().map(case));
    format!(
        "import unittest\nfrom {module} import double\n\nclass Double(unittest.TestCase):\n{cases}"
    )
}

/// A folder, and the day of all its commits.
pub struct Repo(pub PathBuf, pub &'static str);

impl Repo {
    pub fn new(folder: &Path, files: Files) -> Self {
        Self::dated(folder, "2026-06-01", files)
    }

    pub fn dated(folder: &Path, day: &'static str, files: Files) -> Self {
        fs::create_dir_all(folder).unwrap();
        let repo = Self(folder.into(), day);
        repo.git(&["init", "-q", "-b", "main"]);
        repo.commit("Start", files);
        repo
    }

    /// A package with one bug, and no build files.
    pub fn calc(folder: &Path) -> Self {
        Self::new(folder, &[(SOURCE, BUGGY), (TESTS, OLD_TEST)])
    }

    /// For tests of anything but a runner. It gets `unittest`, which starts five times as fast as pytest.
    pub fn with_fixes(folder: &Path, count: u64) -> Self {
        let hook = "\ndef load_tests(loader, tests, pattern):\n    return tests\n";
        let repo = Self::new(folder, &[(SOURCE, BUGGY), (TESTS, &(cases("calc", &[2]) + hook))]);
        repo.add_fixes(count);
        repo
    }

    /// `count` pull requests, numbered from 1, that each fix a function of their own.
    pub fn add_fixes(&self, count: u64) {
        self.add_fixes_numbered(1..=count);
    }

    pub fn add_fixes_numbered(&self, numbers: std::ops::RangeInclusive<u64>) {
        for number in numbers {
            let (module, test) = (format!("calc/m{number}.py"), format!("tests/test_m{number}.py"));
            self.commit("Add a module", &[(&module, BUGGY)]);
            let check = cases(&format!("calc.m{number}"), &[2, 3]);
            self.squash(number, TITLE, &[(&module, FIXED), (&test, &check)]);
        }
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir(&self.0);
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "Slipway Tests");
            git.env(format!("GIT_{role}_EMAIL"), "tests@example.invalid");
            git.env(format!("GIT_{role}_DATE"), format!("{}T00:00:00Z", self.1));
        }
        let output = git.args(["-c", "safe.directory=*"]).args(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "git {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    pub fn commit(&self, message: &str, files: Files) -> String {
        for (path, text) in files {
            let path = self.0.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// `message` may have a body below its first line.
    pub fn squash(&self, number: u64, message: &str, files: Files) -> String {
        let (title, body) = message.split_once('\n').unwrap_or((message, ""));
        self.commit(&format!("{title} (#{number})\n{body}"), files)
    }

    /// For the next commit.
    pub fn delete(&self, path: &str) {
        fs::remove_file(self.0.join(path)).unwrap();
    }

    /// Merges a branch that already exists.
    pub fn merge(&self, number: u64, title: &str, branch: &str) -> String {
        let message = format!("Merge pull request #{number} from fork/{branch}\n\n{title}");
        self.git(&["checkout", "-q", "main"]);
        self.git(&[
            "merge",
            "-q",
            "--no-ff",
            "--allow-unrelated-histories",
            "-m",
            &message,
            branch,
        ]);
        self.git(&["rev-parse", "HEAD"])
    }
}
