//! The Helm chart: what it refuses, what an API server makes of it, and whether its commands work.

mod cluster;
mod helm;
mod pod;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use slipway_shared::data::Stage;

use self::cluster::Cluster;
use self::helm::{each, find, helm, name, of_kind, parse, pod_spec, render, template, text};
use crate::support::project::{Finished, Project};
use crate::support::providers::{BASE_IMAGE, Remote};
use crate::support::repo::Repo;
use crate::support::servers::{BUCKET, OLD_RABBIT, REDIS, S3};
use crate::support::{checkout, free_port, http, user, wait_until};

fn with(mut values: Value, changes: Value) -> Value {
    match changes {
        Value::Object(keys) => {
            for (key, change) in keys {
                values[&key] = with(values[&key].take(), change);
            }
            values
        }
        other => other,
    }
}

fn least() -> Value {
    json!({"s3": {"artifactsUrl": "s3://bucket/artifacts"}})
}

fn everything() -> Value {
    let campaign =
        json!({"source": {"urls": "urls.txt"}, "output": {"destination": "s3://bucket/out"}});
    json!({
        "image": {"pullSecrets": ["registry"]},
        "existingSecrets": ["credentials"],
        "s3": {"artifactsUrl": "s3://bucket/artifacts", "endpoint": "http://s3", "existingSecret": "s3"},
        "settings": {"max_sandboxes": {"modal": 200}},
        "poolDefaults": {"nodeSelector": {"pool": "batch"}, "tolerations": [{"key": "spot", "operator": "Exists"}]},
        "collector": {"exportClaim": "exports"},
        "serve": {"enabled": true, "datasetClaim": "exports", "path": "out", "tokenSecret": "serve"},
        "keda": {"enabled": true},
        "serviceMonitor": {"enabled": true, "labels": {"release": "monitoring"}},
        "prometheusRule": {"enabled": true},
        "enqueue": {"enabled": true, "schedule": "0 3 * * 1", "campaign": campaign, "files": {"urls.txt": "owner/name#1\n"}},
        "serviceAccount": {"annotations": {"role": "slipway"}},
        "podAnnotations": {"note": "a"},
        "podLabels": {"team": "data"},
        "env": [{"name": "SSL_CERT_FILE", "value": "/authority/ca.pem"}],
        "volumes": [{"name": "authority", "configMap": {"name": "authority"}}],
        "volumeMounts": [{"name": "authority", "mountPath": "/authority"}],
    })
}

fn trial() -> Value {
    with(everything(), json!({"trial": {"enabled": true, "storageClass": "fast"}}))
}

#[test]
fn lint_passes_and_the_version_is_the_binaries() {
    for values in [least(), everything(), trial()] {
        helm(user::new_folder().path(), &["lint", "--strict"], &values).expect(0);
    }
    let objects = render(&least());
    let collector = pod_spec(find(&objects, "Deployment", "slipway-collector"));
    assert_eq!(collector["containers"][0]["image"], concat!("slipway:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_schedule_updates_the_campaign_and_a_cache_stays_within_its_volume() {
    let objects = render(&with(everything(), json!({"enqueue": {"cacheSize": "800Mi"}})));
    let cron = &find(&objects, "CronJob", "slipway-update")["spec"];
    let container = &pod_spec(&cron["jobTemplate"])["containers"][0];
    assert_eq!(cron["schedule"], "0 3 * * 1");
    assert_eq!(
        container["args"],
        json!(["enqueue", "--config=campaign.yaml", "--json", "--update"])
    );
    let limit = json!({"name": "SLIPWAY_CACHE_LIMIT_GB", "value": "0.6"});
    assert!(container["env"].as_array().unwrap().contains(&limit), "{container}");
}

#[test]
fn bad_values_are_refused_by_name() {
    let refused = |changes: Value, words: &[&str]| {
        let said = template(&with(least(), changes)).expect(1).stderr;
        assert!(words.iter().all(|word| said.contains(word)), "{words:?} in {said}");
    };
    let pool = |values: Value| json!({"pools": {"sandbox": values}});
    for (changes, word) in [
        (json!({"sandbox": "local"}), "daytona"),
        (json!({"sandbox": "docker"}), "modal"),
        (json!({"kedda": {"enabled": true}}), "kedda"),
        (json!({"collector": {"replicas": 0}}), "replicas"),
        (json!({"collector": {"maxUnavailable": 0}}), "maxUnavailable"),
        (json!({"settings": {"redis_url": "redis://:password@host"}}), "redis_url"),
        (json!({"settings": {"max_sandboxes": {"modal": 0}}}), "max_sandboxes"),
        (json!({"s3": {"artifactsUrl": "file:///data"}}), "artifactsUrl"),
        (json!({"enqueue": {"enabled": true}}), "source"),
        (json!({"pools": {"extra": {"replicas": 2}}}), "stages"),
        (pool(json!({"stages": ["export"]})), "stages"),
        (pool(json!({"concurrency": 0})), "concurrency"),
    ] {
        refused(changes, &["schema", word]);
    }

    let enqueue = |more| {
        let campaign = with(json!({"source": {"repo": "owner/name"}}), more);
        json!({"enqueue": {"enabled": true, "campaign": campaign}})
    };
    let elsewhere =
        json!({"execution": {"sandbox": "local"}, "output": {"destination": "s3://b/o"}});
    for (changes, words) in [
        (json!({"s3": {"artifactsUrl": ""}}), "set s3.artifactsUrl"),
        (json!({"pools": {"author": null}}), "none does the stage author"),
        (pool(json!({"autoscaling": {"minReplicas": 21}})), "above maxReplicas"),
        (pool(json!({"autoscaling": {"jobsPerPod": 25}})), "jobsPerPod is 24 or less"),
        (json!({"serve": {"enabled": true, "datasetClaim": "a"}}), "set serve.tokenSecret"),
        (enqueue(json!({})), "must be an s3:// URL"),
        (enqueue(elsewhere), "sandbox must be modal"),
    ] {
        refused(changes, &[words]);
    }
}

/// The queues of the namespace `my.fleet` that a trigger's pattern picks, from among look-alikes.
fn queues_matching(pattern: &str) -> Vec<String> {
    let (folder, others) = (user::new_folder(), ["dead", "delay.100", "verify.source"]);
    let queues = Stage::ALL.iter().map(Stage::to_string).chain(others.map(String::from));
    let lines =
        queues.map(|queue| format!("my.fleet.{queue}\nmy-fleet.{queue}\nnot.my.fleet.{queue}\n"));
    fs::write(folder.path().join("queues"), String::from_iter(lines)).unwrap();
    let found =
        Finished::of(Command::new("grep").args(["-E", pattern]).arg(folder.path().join("queues")));
    found.stdout.lines().map(|queue| queue.trim_start_matches("my.fleet.").into()).collect()
}

#[test]
fn keda_counts_each_worker_queue_once_and_leaves_the_collector_alone() {
    let objects = render(&with(
        everything(),
        json!({"settings": {"namespace": "my.fleet"}, "pools": {"sandbox": {"autoscaling": {"minReplicas": 0}}}}),
    ));
    let (mut counted, mut scales) = (Vec::new(), Vec::new());
    for scaled in of_kind(&objects, "ScaledObject") {
        let (spec, trigger) = (&scaled["spec"], &scaled["spec"]["triggers"][0]);
        let pool = find(&objects, "Deployment", text(&spec["scaleTargetRef"]["name"]));
        assert_eq!(pool["spec"]["replicas"], Value::Null);
        let login =
            find(&objects, "TriggerAuthentication", text(&trigger["authenticationRef"]["name"]));
        assert_eq!(login["spec"]["secretTargetRef"][0]["key"], "management-url");
        let trigger = &trigger["metadata"];
        let how = ["protocol", "excludeUnacknowledged", "useRegex", "operation"];
        assert_eq!(how.map(|key| text(&trigger[key])), ["http", "false", "true", "sum"]);
        counted.extend(queues_matching(text(&trigger["queueName"])));
        scales.push(json!([name(pool), spec["minReplicaCount"], trigger["value"]]));
    }
    let mut counted = Vec::from_iter(counted.iter().map(|queue| queue.parse::<Stage>().unwrap()));
    counted.sort();
    assert_eq!(counted, [&[Stage::Expand], &Stage::PIPELINE[..]].concat());
    assert_eq!(
        scales,
        [
            json!(["slipway-worker-author", 1, "16"]),
            json!(["slipway-worker-sandbox", 0, "8"]),
            json!(["slipway-worker-source", 1, "2"]),
        ]
    );
    assert_eq!(find(&objects, "Deployment", "slipway-collector")["spec"]["replicas"], 1);
}

#[test]
fn a_pod_outlasts_its_drain() {
    let objects = render(&with(least(), json!({"pools": {"author": {"graceSec": 0}}})));
    let graces = of_kind(&objects, "Deployment").into_iter().map(pod_spec).map(|pod| {
        let mut arguments = each(&pod["containers"][0]["args"]).map(text);
        let grace = arguments.find_map(|argument| argument.strip_prefix("--grace-sec=")).unwrap();
        (grace.parse().unwrap(), pod["terminationGracePeriodSeconds"].as_u64().unwrap())
    });
    assert_eq!(Vec::from_iter(graces), [(25, 45), (0, 20), (300, 320), (120, 140)]);
}

#[test]
fn the_dashboard_and_the_rules_are_those_of_deploy() {
    let objects = render(&everything());
    let read = |path| fs::read_to_string(checkout().join(path)).unwrap();
    let dashboard = find(&objects, "ConfigMap", "slipway-dashboard");
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    assert_eq!(dashboard["data"]["slipway.json"], read("deploy/grafana/dashboards/slipway.json"));
    let rules = read("deploy/prometheus/alerts.yml");
    let rules =
        parse(&format!("apiVersion: tests/v1\nkind: Rules\nmetadata: {{name: a}}\n{rules}"));
    assert_eq!(
        find(&objects, "PrometheusRule", "slipway")["spec"],
        json!({"groups": rules[0]["groups"]})
    );
}

/// The Pod that a controller would make.
fn pod_of(workload: &Value) -> Value {
    let head = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name(workload)}});
    let mut pod = with(workload["spec"]["template"].clone(), head);
    for claim in each(&workload["spec"]["volumeClaimTemplates"]) {
        let volume =
            json!({"name": name(claim), "persistentVolumeClaim": {"claimName": name(claim)}});
        pod["spec"]["volumes"].as_array_mut().unwrap().push(volume);
    }
    pod
}

/// The names of those of `objects` that have all of `labels`.
fn selected<'a>(objects: &'a [Value], labels: &Value) -> Vec<&'a str> {
    let labels = labels.as_object().unwrap();
    let has_all = |object: &&Value| {
        labels.iter().all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    objects.iter().filter(has_all).map(name).collect()
}

#[test]
fn an_api_server_admits_every_pod_as_restricted_and_upgrades_keep_the_passwords() {
    let cluster = Cluster::start();
    for (namespace, values, count) in [("outside", everything(), 6), ("trial", trial(), 9)] {
        cluster.add_restricted_namespace(namespace);
        cluster.install(namespace, &values);
        let workloads = cluster.get(namespace, &["deployments,statefulsets,jobs"]);
        let pods = Vec::from_iter(workloads.iter().map(pod_of));
        cluster.create(namespace, &pods).expect(0);
        assert_eq!(cluster.get(namespace, &["pods"]).len(), count);
        assert!(pods.iter().all(|pod| pod["spec"]["enableServiceLinks"] == false));

        let mut control = with(pods[0].clone(), json!({"metadata": {"name": "control"}}));
        control["spec"]["containers"][0]["securityContext"] = json!({});
        let refusal = cluster.create(namespace, &[control]).expect(1).stderr;
        assert!(refusal.contains(r#"forbidden: violates PodSecurity "restricted"#), "{refusal}");

        let objects = cluster.get(namespace, &["poddisruptionbudgets,services"]);
        for workload in of_kind(&workloads, "Deployment") {
            let budget = find(&objects, "PodDisruptionBudget", name(workload));
            assert_eq!(
                selected(&pods, &budget["spec"]["selector"]["matchLabels"]),
                [name(workload)]
            );
        }
        let behind = of_kind(&objects, "Service").into_iter();
        let behind = behind.flat_map(|service| selected(&pods, &service["spec"]["selector"]));
        assert_eq!(behind.count(), count - 1, "every pod but the Job's has one Service");
    }

    // Helm lets a misspelt field pass, and kubectl does not.
    cluster.add_restricted_namespace("strict");
    let move_over = |object| with(object, json!({"metadata": {"namespace": "strict"}}));
    cluster
        .create("strict", &Vec::from_iter(render(&trial()).into_iter().map(move_over)))
        .expect(0);

    let secret = |namespace| {
        cluster.get(namespace, &["secrets", "--field-selector=metadata.name=slipway-trial"])[0]["data"].clone()
    };
    let first = secret("trial");
    for key in ["rabbitmq-password", "redis-password", "AWS_SECRET_ACCESS_KEY"] {
        assert_ne!(first[key], secret("strict")[key], "each installation has its own {key}");
    }
    // A new image changes the Job's pod, which cannot be edited.
    cluster.install("trial", &with(trial(), json!({"image": {"tag": "next"}})));
    assert_eq!(secret("trial"), first);
    cluster.uninstall("trial");
    cluster.install("trial", &trial());
    assert_eq!(secret("trial"), first);
}

mod needs_docker {
    use super::*;
    use crate::support::served::Client;

    #[test]
    fn the_chart_s_own_commands_finish_a_campaign() {
        let (project, remote) = (Project::new(), Remote::start("daytona"));
        Repo::with_fixes(&project.path("clones/calc"), 1);
        let secret = |name, keys: &[(&str, String)], prefix| {
            let keys = keys.iter().filter(|(key, _)| key.starts_with(prefix)).cloned();
            json!({"kind": "Secret", "metadata": {"name": name}, "stringData": Value::from_iter(keys)})
        };
        let urls = [("amqp-url", OLD_RABBIT.url("amqp")), ("redis-url", REDIS.url("redis"))];
        let secrets = [
            secret("slipway-services", &urls, ""),
            secret("s3", &S3.s3_variables(), "AWS_"),
            secret("credentials", &remote.variables, "DAYTONA_"),
        ];
        let namespace = format!("test{}", fastrand::u32(..));
        let options = json!({
            "base_image": BASE_IMAGE, "dependency_cutoff": "2026-12-01", "reruns": 0, "max_patch_length": 2_000_000,
        });
        let values = json!({
            "sandbox": "daytona",
            "existingSecrets": ["credentials"],
            "s3": {"artifactsUrl": format!("s3://{BUCKET}/{namespace}"), "endpoint": S3.url("http"), "existingSecret": "s3"},
            "settings": {"namespace": namespace, "retry_sec": 0.05, "max_sandboxes": {"daytona": 1_000_000}},
            "collector": {"exportClaim": "out"},
            "enqueue": {"enabled": true, "campaign": {
                "source": {"repo": "/clones/calc"}, "pipeline": {"options": options}, "output": {"destination": "."},
            }},
            "volumes": [{"name": "clones", "persistentVolumeClaim": {"claimName": "clones"}}],
            "volumeMounts": [{"name": "clones", "mountPath": "/clones", "readOnly": true}],
        });
        // These pods share one network, so each is rendered with a port of its own.
        let objects = || {
            let metrics = json!({"metrics": {"host": "127.0.0.1", "port": free_port()}});
            [render(&with(values.clone(), metrics)), secrets.to_vec()].concat()
        };

        let (first, mut running) = (objects(), Vec::new());
        for log in of_kind(&first, "Deployment").into_iter().map(name) {
            let objects = objects();
            let deployment = find(&objects, "Deployment", log);
            let mut process = project.spawn(&mut pod::command(deployment, &objects, &project), log);
            for probe in ["livenessProbe", "readinessProbe"] {
                let (port, path) = pod::probe(deployment, probe);
                wait_until(&format!("{log} passes its {probe}"), || {
                    assert!(process.0.try_wait().unwrap().is_none(), "{}", project.read(log));
                    http("GET", port, path).is_some_and(|(status, _)| status == 200)
                });
            }
            running.push((pod::probe(deployment, "readinessProbe").0, process));
        }

        let enqueue = || {
            Finished::of(&mut pod::command(of_kind(&first, "Job")[0], &first, &project)).expect(0)
        };
        let enqueued = enqueue();
        assert_eq!(enqueued.last_event()["created"], true);
        assert!(
            !enqueued.stderr.contains("warning"),
            "the fleet lacks something: {}",
            enqueued.stderr
        );
        wait_until("the campaign ends", || {
            project.path("out/manifest.jsonl").exists() && {
                let finished = r#"slipway_campaigns{state="finished"} 1"#;
                running
                    .iter()
                    .any(|(port, _)| http("GET", *port, "/metrics").unwrap().1.contains(finished))
            }
        });
        project.assert_outcomes(&[(1, "exported")]);
        assert_eq!(project.list("manifest")[0]["sandbox"], "daytona");
        assert_eq!(enqueue().last_event()["created"], false, "a repeated Job starts nothing new");

        let (port, token) = (free_port(), secret("serve", &[("token", "secret".into())], ""));
        let serve = json!({"enabled": true, "datasetClaim": "out", "tokenSecret": "serve"});
        let values =
            with(values, json!({"serve": serve, "metrics": {"host": "127.0.0.1", "port": port}}));
        let objects = [render(&values), vec![secrets[2].clone(), token]].concat();
        let mut serve =
            pod::command(find(&objects, "Deployment", "slipway-serve"), &objects, &project);
        let _serving = project.spawn(&mut serve, "serve.log");
        wait_until("it serves", || http("GET", port, "/readyz").is_some());
        let client = Client { port, headers: "Authorization: Bearer secret\r\n".into() };
        assert_eq!(client.open("calc-1").unwrap().submit().unwrap()["reward"], 0.0);
    }
}
