//! A kubelet's part, played by bubblewrap: a pod's command, with only its variables and its volumes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::helm::{each, find, pod_spec, text};
use crate::support::project::Project;
use crate::support::user;

/// `objects` holds the Secrets, as `stringData`, and the ConfigMaps. A claim is the project's folder
/// of that name.
pub fn command(workload: &Value, objects: &[Value], project: &Project) -> Command {
    let (pod, container) = (pod_spec(workload), &pod_spec(workload)["containers"][0]);
    let mut command = user::command(Path::new("bwrap"), &project.path(""));
    command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", "/home/slipway");
    let secret =
        |reference: &Value| &find(objects, "Secret", text(&reference["name"]))["stringData"];
    for source in each(&container["envFrom"]) {
        let keys = secret(&source["secretRef"]).as_object().unwrap();
        command.envs(keys.iter().map(|(key, value)| (key, text(value))));
    }
    for variable in each(&container["env"]) {
        let value = match &variable["valueFrom"]["secretKeyRef"] {
            Value::Null => &variable["value"],
            reference => &secret(reference)[text(&reference["key"])],
        };
        command.env(text(&variable["name"]), text(value));
    }

    command.args(["--die-with-parent", "--unshare-pid", "--proc", "/proc", "--dev", "/dev"]);
    for folder in ["/usr", "/etc", "/bin", "/lib", "/lib64"] {
        command.args(["--ro-bind-try", folder, folder]);
    }
    command.args(["--dir", "/home/slipway", "--tmpfs", "/usr/local/bin"]);
    let binary = text(&container["name"]);
    command.arg("--ro-bind").arg(user::binary(binary)).arg(format!("/usr/local/bin/{binary}"));
    for mount in each(&container["volumeMounts"]) {
        let volume = each(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
        let is_read_only = volume["configMap"].is_object() || mount["readOnly"] == true;
        command.arg(if is_read_only { "--ro-bind" } else { "--bind" });
        command.arg(folder(volume, objects, project)).arg(text(&mount["mountPath"]));
    }
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    command.args(["--remount-ro", "/", "--chdir", text(&container["workingDir"]), "--"]);
    command.args(each(&container["command"]).chain(each(&container["args"])).map(text));
    command
}

fn folder(volume: &Value, objects: &[Value], project: &Project) -> PathBuf {
    let folder = match volume["persistentVolumeClaim"]["claimName"].as_str() {
        Some(claim) => project.path(claim),
        None => project.path(&format!("volume{}", fastrand::u64(..))),
    };
    fs::create_dir_all(&folder).unwrap();
    if let Some(name) = volume["configMap"]["name"].as_str() {
        for (file, content) in find(objects, "ConfigMap", name)["data"].as_object().unwrap() {
            fs::write(folder.join(file), text(content)).unwrap();
        }
    }
    user::hand_over(&folder);
    folder
}

/// The port and path that a probe asks for.
pub fn probe<'a>(workload: &'a Value, probe: &str) -> (u16, &'a str) {
    let container = &pod_spec(workload)["containers"][0];
    let request = &container[probe]["httpGet"];
    let port = each(&container["ports"]).find(|port| port["name"] == request["port"]).unwrap();
    (port["containerPort"].as_u64().unwrap() as u16, text(&request["path"]))
}
