//! A real API server and its etcd, on loopback. It has no controllers and no nodes.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::helm::{RELEASE, client, each, helm};
use crate::support::project::Finished;
use crate::support::servers::Server;
use crate::support::{free_port, http, tool, user};

pub struct Cluster {
    api: Server,
    _etcd: Server,
}

fn argv(program: &str, arguments: &str) -> Vec<String> {
    let program = tool(&format!("kubernetes/bin/{program}")).display().to_string();
    [program].into_iter().chain(arguments.split_whitespace().map(String::from)).collect()
}

/// Only names the kind: the server then accepts any content.
fn minimal_crd(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true,
                "schema": {"openAPIV3Schema": anything},
            }],
        },
    })
}

fn start_etcd() -> Server {
    let (port, peer) = (free_port(), format!("http://127.0.0.1:{}", free_port()));
    let arguments = format!(
        "--data-dir=data --unsafe-no-fsync --initial-cluster=default={peer}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
         --listen-client-urls=http://127.0.0.1:{port} --advertise-client-urls=http://127.0.0.1:{port}"
    );
    Server::launch(port, user::new_folder(), argv("etcd", &arguments), |server| {
        http("GET", server.port, "/health").is_some_and(|(status, _)| status == 200)
    })
}

fn start_api(etcd: &Server) -> Server {
    let (folder, port, token) = (user::new_folder(), free_port(), fastrand::u128(..).to_string());
    let url = format!("https://127.0.0.1:{port}");
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "tests", "cluster": {"server": url, "certificate-authority": "apiserver.crt"}}],
        "users": [{"name": "tests", "user": {"token": token}}],
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        "current-context": "tests",
    });
    fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    fs::write(folder.path().join("tokens"), format!("{token},tests,1,system:masters\n")).unwrap();
    // The key that it makes for its own certificate also signs service accounts' tokens.
    let arguments = format!(
        "--etcd-servers={} --bind-address=127.0.0.1 --secure-port={port} --cert-dir=.
         --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
         --token-auth-file=tokens --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24
         --service-account-issuer={url} --service-account-key-file=apiserver.key
         --service-account-signing-key-file=apiserver.key",
        etcd.url("http")
    );
    Server::launch(port, folder, argv("kube-apiserver", &arguments), |server| {
        std::thread::sleep(std::time::Duration::from_millis(300));
        std::net::TcpStream::connect(("127.0.0.1", server.port)).is_ok()
            && Finished::of(client("kubectl", server.folder()).args(["get", "--raw=/readyz"])).code
                == Some(0)
    })
}

impl Cluster {
    pub fn start() -> Self {
        let etcd = start_etcd();
        let cluster = Self { api: start_api(&etcd), _etcd: etcd };
        let crds = [
            minimal_crd("keda.sh", "v1alpha1", "ScaledObject"),
            minimal_crd("keda.sh", "v1alpha1", "TriggerAuthentication"),
            minimal_crd("monitoring.coreos.com", "v1", "ServiceMonitor"),
            minimal_crd("monitoring.coreos.com", "v1", "PrometheusRule"),
        ];
        cluster.create("default", &crds).expect(0);
        cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).expect(0);
        cluster
    }

    fn home(&self) -> &Path {
        self.api.folder()
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Finished {
        Finished::of(client("kubectl", self.home()).args(arguments))
    }

    /// An unknown field or a warning is a failure too.
    pub fn create(&self, namespace: &str, objects: &[Value]) -> Finished {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        fs::write(self.home().join("list.json"), list.to_string()).unwrap();
        let strictly = ["--validate=strict", "--warnings-as-errors"];
        self.kubectl(&[&["create", "-n", namespace, "-f=list.json"], &strictly[..]].concat())
    }

    pub fn get(&self, namespace: &str, what: &[&str]) -> Vec<Value> {
        let found = self.kubectl(&[&["get", "-n", namespace, "-o=json"], what].concat()).expect(0);
        each(&serde_json::from_str::<Value>(&found.stdout).unwrap()["items"]).cloned().collect()
    }

    pub fn add_restricted_namespace(&self, name: &str) {
        let labels = json!({
            "pod-security.kubernetes.io/enforce": "restricted",
            "pod-security.kubernetes.io/warn": "restricted",
        });
        let objects = [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}),
            // A controller would make this.
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        ];
        self.create(name, &objects).expect(0);
    }

    #[track_caller]
    pub fn install(&self, namespace: &str, values: &Value) {
        helm(self.home(), &["upgrade", "--install", "-n", namespace, RELEASE], values).expect(0);
    }

    pub fn uninstall(&self, namespace: &str) {
        Finished::of(client("helm", self.home()).args(["uninstall", "-n", namespace, RELEASE]))
            .expect(0);
    }
}
