//! Running Helm and kubectl, and reading what the chart renders.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::project::Finished;
use crate::support::{checkout, tool, user};

pub const RELEASE: &str = "slipway";

pub fn chart() -> PathBuf {
    checkout().join("helm/slipway")
}

/// Helm or kubectl, knowing of no cluster but the one in `home/kubeconfig`.
pub fn client(name: &str, home: &Path) -> Command {
    let mut command = Command::new(tool(&format!("kubernetes/bin/{name}")));
    command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
    command.current_dir(home);
    command
}

/// Runs a Helm command on the chart.
pub fn helm(home: &Path, arguments: &[&str], values: &Value) -> Finished {
    fs::write(home.join("values.json"), values.to_string()).unwrap();
    Finished::of(client("helm", home).args(arguments).arg(chart()).arg("--values=values.json"))
}

pub fn template(values: &Value) -> Finished {
    helm(user::new_folder().path(), &["template", RELEASE], values)
}

#[track_caller]
pub fn render(values: &Value) -> Vec<Value> {
    parse(&template(values).expect(0).stdout)
}

/// An empty patch makes kubectl turn YAML into JSON, with no cluster.
pub fn parse(yaml: &str) -> Vec<Value> {
    let home = user::new_folder();
    fs::write(home.path().join("all.yaml"), yaml).unwrap();
    let arguments = ["patch", "--local", "--type=merge", "-p={}", "-f=all.yaml", "-o=json"];
    let json = Finished::of(client("kubectl", home.path()).args(arguments)).expect(0).stdout;
    serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
}

/// The items of a list that may be absent.
pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, wanted: &str) -> &'a Value {
    let found = of_kind(objects, kind).into_iter().find(|object| name(object) == wanted);
    found.unwrap_or_else(|| panic!("there is no {kind} named {wanted}"))
}

pub fn pod_spec(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}
