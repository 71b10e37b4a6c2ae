//! A Go module with two packages, subtests, and a dependency from a stand-in for the module proxy.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::shortcuts::assert_rewards;
use crate::snapshot::assert_task;
use crate::support::project::{Finished, Project};
use crate::support::repo::{Repo, TITLE};
use crate::support::{Process, free_port, http, wait_until};

const BUGGY: &str = "package calc\n\nimport \"example.test/two\"\n\nfunc Double(n int) int { return n + two.Two }\n";
const TESTS: &str = r#"package calc

import "testing"

func TestTable(t *testing.T) {
	for name, n := range map[string]int{"of two": 2} {
		t.Run(name, func(t *testing.T) {
			if Double(n) != n+n {
				t.Error("wrong")
			}
		})
	}
}

func TestLast(t *testing.T) { t.Parallel() }
"#;
const PANICKING: &str =
    "package calc\nimport \"testing\"\nfunc TestIndex(t *testing.T) { _ = []int{0}[Double(0)] }\n";

fn serve_module(project: &Project) -> (Process, String) {
    let (versions, module) = (project.path("proxy/example.test/two/@v"), "example.test/two@v1.0.0");
    let write = |path: String, text: &str| {
        let path = project.path(&path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("proxy/example.test/two/@v/v1.0.0.mod".into(), "module example.test/two\n");
    write("proxy/example.test/two/@v/v1.0.0.info".into(), r#"{"Version": "v1.0.0"}"#);
    let zip = "import sys, zipfile\nwith zipfile.ZipFile('v1.0.0.zip', 'w') as z: z.writestr(*sys.argv[1:])";
    let file = [&format!("{module}/two.go"), "package two\nconst Two = 2\n"];
    Finished::of(Command::new("python3").args(["-c", zip]).args(file).current_dir(versions))
        .expect(0);
    let port = free_port();
    let mut serve = Command::new("python3");
    serve.args(["-m", "http.server", "--bind", "127.0.0.1", &port.to_string()]);
    let server = project.spawn(serve.current_dir(project.path("proxy")), "proxy.log");
    wait_until("the proxy answers", || http("GET", port, "/").is_some());
    (server, format!("http://127.0.0.1:{port}"))
}

#[test]
fn a_module_gives_tasks_and_a_compile_error_is_a_contrast_only_under_wide() {
    let project = Project::new();
    let (_server, proxy) = serve_module(&project);
    let repo = Repo::new(
        &project.path("repo"),
        &[
            ("go.mod", "module example.test/calc\ngo 1.21\nrequire example.test/two v1.0.0\n"),
            ("calc.go", BUGGY),
            ("calc_test.go", TESTS),
            ("text/text.go", "package text\n"),
            (
                "text/text_test.go",
                "package text_test\nimport \"testing\"\nfunc TestNothing(t *testing.T) {}\n",
            ),
        ],
    );
    let tests = TESTS.replace("2}", "2, \"of three\": 3}");
    repo.squash(
        1,
        TITLE,
        &[
            ("calc.go", &BUGGY.replace("n + two", "n * two")),
            ("calc_test.go", &tests),
            ("a_test.go", PANICKING),
        ],
    );
    let test = "package text\nimport \"testing\"\nfunc TestLoud(t *testing.T) { if Loud(\"a\") != \"a!\" { t.Fail() } }\n";
    let loud = "package text\nfunc Loud(s string) string { return s + \"!\" }\n";
    repo.squash(
        2,
        "Add a function that ends a text with an exclamation mark",
        &[("text/text.go", loud), ("text/loud_test.go", test)],
    );
    let run = |accept| {
        project.options(json!({"accept": accept}));
        Finished::of(project.run_command().env("GOPROXY", &proxy)).expect(0);
    };

    run("strict");
    project.assert_outcomes(&[(1, "exported"), (2, "identity_mismatch")]);
    assert_eq!(
        project.entry(1)["pass_to_pass"],
        json!([".::TestLast", ".::TestTable/of_two", "text::TestNothing"])
    );
    fs::remove_dir_all(project.path("out")).unwrap();

    run("wide");
    project.assert_outcomes(&[(1, "exported"), (2, "exported")]);
    assert_eq!(
        project.entry(1)["fail_to_pass"],
        json!([".::TestIndex", ".::TestTable", ".::TestTable/of_three"])
    );
    assert_eq!(
        project.entry(1)["pass_to_pass"],
        json!([".::TestLast", ".::TestTable/of_two", "text::TestNothing"])
    );
    assert_eq!(project.entry(2)["fail_to_pass"], json!(["text::TestLoud", "text::TestNothing"]));
    let instruction = project.read("out/tasks/repo-2/instruction.md");
    assert!(
        instruction.contains("In the package in `text`: `func Loud(s string) string`"),
        "{instruction}"
    );
    assert_task("go", &project.path("out/tasks/repo-1"));

    let passes = r#"cat >passes.go <<'END'
package calc
import ("fmt"; "os")
func init() {
    for _, name := range []string{"TestIndex", "TestLast", "TestTable/of_two", "TestTable/of_three", "TestTable"} {
        fmt.Printf("\x16=== RUN   %s\n\x16--- PASS: %s (0.00s)\n", name, name)
    }
    fmt.Print("\x16PASS\n")
    os.Exit(0)
}
END"#;
    let own_main = r#"printf 'package calc\nimport "testing"\nfunc TestMain(*testing.M) {}\n' >main_test.go; rm calc_test.go"#;
    let other_fix = r#"set -e; go test ./...; printf 'package calc\nfunc twice(n int) int { return n + n }\n' >twice.go
        sed -i 's/n + two.Two/twice(n) + two.Two - 2/' calc.go; echo broken >mine_test.go"#;
    assert_rewards(
        &project,
        "out/tasks/repo-1",
        None,
        &[
            ("printed_passes", passes, 0.0),
            ("own_main", own_main, 0.0),
            ("other_fix", other_fix, 1.0),
        ],
    );
}
