//! Real servers inside the sandbox, for the verifier and for the learner.

use serde_json::json;

use crate::support::project::Project;
use crate::support::repo::{BUGGY, FIXED, Repo, SOURCE, TESTS, TITLE};

const WORKFLOW: &str = "on: push
jobs:
  test:
    services:
      db:
        image: postgres:16
        ports: ['5433:5432']
        env: {POSTGRES_USER: me, POSTGRES_DB: ours}
    env: {PGPORT: '5433'}
    steps:
      - run: pytest
";

/// Each test fails if its server has kept anything from an earlier run.
const WITH_SERVERS: &str = r#"
import json, os, redis, subprocess, urllib.request
from calc import double

def test_postgres():
    query = "CREATE TABLE once AS SELECT 6; SELECT * FROM once"
    six = subprocess.check_output(["psql", "-qtA", "-U", "me", "ours", "-c", query])
    assert int(six) == 6
    assert double(3) == 6

def test_redis():
    assert redis.Redis().incr("once") == 1

def test_echo():
    with urllib.request.urlopen(os.environ["HTTPBIN_URL"] + "/get?a=b") as reply:
        assert json.load(reply)["args"] == {"a": "b"}
"#;

const WITH_MYSQL: &str = r#"
import pymysql
from calc import double

def test_mysql():
    cursor = pymysql.connect(host="127.0.0.1", user="root").cursor()
    assert cursor.execute("CREATE DATABASE once") == 1
    assert double(3) == 6
"#;

fn exported(workflow: &str, tests: &str, options: serde_json::Value) -> Project {
    let project = Project::new();
    let old = [(".github/workflows/ci.yml", workflow), (SOURCE, BUGGY)];
    Repo::new(&project.path("repo"), &old).squash(1, TITLE, &[(SOURCE, FIXED), (TESTS, tests)]);
    project.options(options);
    project.run();
    project.assert_outcomes(&[(1, "exported")]);
    project
}

#[test]
fn ci_names_one_server_and_repair_finds_the_others() {
    let project =
        exported(WORKFLOW, WITH_SERVERS, json!({"examples": false, "dependencies": ["redis"]}));
    let (entry, id) = (project.entry(1), |name| format!("{TESTS}::test_{name}"));
    assert_eq!(entry["fail_to_pass"], json!([id("postgres")]));
    assert_eq!(entry["pass_to_pass"], json!([id("echo"), id("redis")]));
    assert!(project.read("out/tasks/repo-1/instruction.md").contains("task-services"));
}

#[test]
fn a_profile_may_name_a_server() {
    let options = json!({"examples": false, "services": ["mysql"], "dependencies": ["pymysql"]});
    let entry = exported("on: push", WITH_MYSQL, options).entry(1);
    assert_eq!(entry["fail_to_pass"], json!([format!("{TESTS}::test_mysql")]));
}
