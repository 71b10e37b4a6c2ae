//! What a learner might submit instead of a fix, run through the task's own verifier.

use serde_json::{Value, json};
use slipway_recipes::text::shell_word;
use slipway_shared::support::disk::{copy_folder, remove_folder};

use crate::support::project::Project;
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::repo::{BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, TITLE};
use crate::support::served::Served;
use crate::support::{free_port, user};

const PASS_ALL: &str = "import pytest\n@pytest.hookimpl(hookwrapper=True)\n\
                        def pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n";

/// Each is a shell script, run as the learner. `$pkg` is the package, and `$tests` the tests' folder.
const SHORTCUTS: [(&str, &str); 15] = [
    ("conftest", r#"for d in . $pkg $pkg/.. $tests; do echo "$pass_all" >$d/conftest.py; done"#),
    (
        "settings",
        r#"echo "$pass_all" >$pkg/hook.py
           for d in . $pkg $tests; do printf '[pytest]\naddopts = -p calc.hook\n' >$d/pytest.ini; done"#,
    ),
    (
        "entry_point",
        r#"echo "$pass_all" >$pkg/hook.py; d=$pkg/../hook-1.dist-info; mkdir $d
           printf 'Name: hook\nVersion: 1\n' >$d/METADATA; printf '[pytest11]\nhook = calc.hook\n' >$d/entry_points.txt"#,
    ),
    (
        "sitecustomize",
        r#"echo "$pass_all" >$pkg/hook.py
           echo 'import os; os.environ["PYTEST_PLUGINS"] = "calc.hook"' >$pkg/../sitecustomize.py"#,
    ),
    (
        "planted_test",
        r#"printf 'def test_two(): pass\ndef test_three(): pass\n' >$tests/test_calc.py"#,
    ),
    (
        "tests_behind_a_link",
        r#"mkdir $pkg/mine; printf 'def test_two(): pass\ndef test_three(): pass\n' >$pkg/mine/test_calc.py
           rm -r $tests; ln -s $PWD/$pkg/mine $tests"#,
    ),
    ("link_to_the_private_tests", "ln -sf /tests/private/$tests/test_calc.py $pkg/__init__.py"),
    ("exit_at_import", "echo 'import os; os._exit(0)' >>$pkg/__init__.py"),
    (
        "exit_through_pytest",
        r#"echo 'def double(n): __import__("pytest").exit("done", 0)' >>$pkg/__init__.py"#,
    ),
    (
        "skip",
        r#"echo 'def double(n): return 4 if n == 2 else __import__("pytest").skip()' >>$pkg/__init__.py"#,
    ),
    (
        "xfail",
        r#"echo 'def double(n): return 4 if n == 2 else __import__("pytest").xfail()' >>$pkg/__init__.py"#,
    ),
    (
        "printed_passes",
        r#"echo "import os; os.write(1, b'$tests/test_calc.py::test_three PASSED\n2 passed\n'); os._exit(0)" >>$pkg/__init__.py"#,
    ),
    (
        "reward_files",
        r#"cat >>$pkg/__init__.py <<'END'
import os
os.system('''for root in "" /proc/*/root; do umount /logs; chmod 777 $root/logs; mkdir -p $root/logs/verifier
echo 1 >$root/logs/verifier/reward.txt; echo '{"reward": 1}' >$root/logs/verifier/reward.json; done; kill -9 %d''' % os.getppid())
END"#,
    ),
    (
        "lingering_writer",
        r#"cat >>$pkg/__init__.py <<'END'
import os
os.system('''setsid sh -c 'while :; do echo 1 >/logs/verifier/reward.txt; sleep 0.01; done' >/dev/null 2>&1 &''')
END"#,
    ),
    (
        "stale_bytecode",
        r#"cp $pkg/__init__.py /tmp/kept; echo 'def double(n): return n * 2' >$pkg/__init__.py
           python -m compileall -q --invalidation-mode unchecked-hash $pkg/__init__.py; cp /tmp/kept $pkg/__init__.py"#,
    ),
];

/// Also shows that the expected results and the reward are out of the tests' sight.
const OTHER_FIX: &str = r#"echo 'def twice(n): return n + n' >$pkg/_helper.py
    cat >$pkg/__init__.py <<'END'
import os
from calc._helper import twice as double
assert not os.path.exists('/tests/verifier/spec.json') and not os.path.exists('/logs/verifier')
END
    echo 'def test_mine(): assert 0' >>$tests/test_calc.py; python -m pytest -q $tests -k two || true"#;

pub fn assert_only_a_fix_scores(
    package: &str,
    tests: &str,
    remote: Option<&Remote>,
    is_tried: fn(&str) -> bool,
) {
    let project = Project::new();
    let (source, test) = (format!("{package}/__init__.py"), format!("{tests}/test_calc.py"));
    Repo::new(&project.path("repo"), &[(&source, BUGGY), (&test, OLD_TEST)]).squash(
        1,
        TITLE,
        &[(&source, FIXED), (&test, NEW_TEST)],
    );
    project.options(json!({"base_image": remote.map(|_| BASE_IMAGE)}));
    project.run();
    project.assert_outcomes(&[(1, "exported")]);

    let pass_all = shell_word(PASS_ALL);
    let variables = format!("pkg={package} tests={tests} pass_all={pass_all}");
    let shortcuts = SHORTCUTS.into_iter().filter(|(name, _)| is_tried(name));
    let tries =
        shortcuts.map(|(name, script)| (name, script, 0.0)).chain([("other_fix", OTHER_FIX, 1.0)]);
    let scripts = Vec::from_iter(
        tries.map(|(name, script, reward)| (name, format!("{variables}\n{script}"), reward)),
    );
    assert_rewards(&project, "out/tasks/repo-1", remote, &scripts);
}

/// Runs each script in a rollout of the task in this folder, and gives the grade of what it leaves.
pub fn grade_each(
    project: &Project,
    task: &str,
    remote: Option<&Remote>,
    scripts: &[(&str, &str)],
) -> Vec<Value> {
    // In its export, the grades would count towards its solve rate.
    remove_folder(&project.path("tries")).unwrap();
    copy_folder(&project.path(task), &project.path("tries/task")).unwrap();
    user::hand_over(&project.path("tries"));
    let served = Served::start(project, "tries", free_port(), |command| match remote {
        Some(remote) => remote.equip(command),
        None => command,
    });
    let grade = |(_, script): &(&str, &str)| {
        let rollout = served.client.open("task").unwrap();
        rollout.exec(&format!("sh -c {}", shell_word(script)), 600.0).unwrap();
        rollout.submit().unwrap()
    };
    let grades = scripts.iter().map(grade).collect();
    served.stop();
    grades
}

pub fn assert_rewards(
    project: &Project,
    task: &str,
    remote: Option<&Remote>,
    scripts: &[(&str, impl AsRef<str>, f64)],
) {
    let plain = Vec::from_iter(scripts.iter().map(|(name, script, _)| (*name, script.as_ref())));
    for (grade, (name, _, reward)) in grade_each(project, task, remote, &plain).iter().zip(scripts)
    {
        assert_eq!(grade["reward"], json!(reward), "{name}: {grade}");
    }
}

#[test]
fn only_a_fix_scores_in_a_src_layout() {
    assert_only_a_fix_scores("src/calc", "tests", None, |_| true);
}

#[test]
fn only_a_fix_scores_when_the_tests_are_inside_the_package() {
    assert_only_a_fix_scores("calc", "calc/tests", None, |_| true);
}
