//! What every sandbox must do, and what only the `local` one has to prove.

use std::time::Duration;

use slipway_recipes::plan::{BuildPlan, Step, WORKSPACE};
use slipway_recipes::task::config::Resources;
use slipway_recipes::tree::{File, FileTree};
use slipway_shared::data::{SandboxKind, Settings};
use slipway_worker::sandbox::{
    self, Build, Exec, Exit, Image, Provider, Ran, Rented, Sandbox, Tenant, User,
};

use crate::support::{is_running, user};

const LIMITS: Resources = Resources { cpus: 1, memory_mb: 256 };

async fn start(image: &dyn Image, resources: Resources) -> Rented {
    Tenant::default().start(image, resources, Duration::ZERO).await.unwrap()
}

async fn shell(sandbox: &dyn Sandbox, script: &str) -> Ran {
    sandbox
        .exec(Exec::new(User::Learner, &["sh", "-c", script], Duration::from_secs(120)))
        .await
        .unwrap()
}

async fn build(provider: &dyn Provider, base_image: Option<&str>, command: &str) -> Build {
    provider.check(base_image).await.unwrap();
    let base_image = base_image.map_or(
        sandbox::default_base_image(SandboxKind::Local, &Settings::default()).unwrap(),
        String::from,
    );
    let files = [("given", File::regular("text")), ("large", File::regular(vec![1; 5 << 20]))]
        .into_iter()
        .collect();
    let steps = vec![
        Step::system(),
        Step::Copy { from: "source".into(), to: WORKSPACE.into(), files },
        Step::Run { command: command.into(), network: false },
        Step::HandOver { commit: None },
    ];
    provider.ensure_image(&BuildPlan { registry: None, base_image, steps }).await.unwrap()
}

pub async fn conformance(provider: &dyn Provider, base_image: Option<&str>) {
    let Build::Failed(log) = build(provider, base_image, "echo out of $(echo luck); exit 3").await
    else {
        panic!("it built")
    };
    assert!(log.contains("out of luck"), "{log}");
    let Build::Ready(image) =
        build(provider, base_image, "cp given built && test $(wc -c <large) = 5242880").await
    else {
        panic!("it did not build")
    };
    let (first, second) = (start(&*image, LIMITS).await, start(&*image, LIMITS).await);

    let ran =
        shell(&*first, "cat built; id -un >&2; echo mine | tee built /tmp/note >~/note; exit 7")
            .await;
    assert_eq!(
        (ran.exit, &ran.stdout[..], &ran.stderr[..]),
        (Exit::Code(7), &b"text"[..], &b"learner\n"[..])
    );
    assert_eq!(shell(&*first, "cat built /tmp/note ~/note").await.stdout, b"mine\nmine\nmine\n");
    assert_eq!(
        shell(&*second, "cat built /tmp/note ~/note").await.stdout,
        b"text",
        "sandboxes share nothing"
    );

    let files: FileTree = [
        ("a b/bytes", File::regular(&b"\0\xff\r\n"[..])),
        ("a b/run", File::executable("x")),
        ("a b/link", File::link("/etc/passwd")),
        ("a b/large", File::regular(vec![1; 3 << 20])),
    ]
    .into_iter()
    .collect();
    first.put("/tests/new", &files).await.unwrap();
    assert!(first.get("/tests/new", &["a b", "missing"]).await.unwrap() == files);

    let interfaces = shell(&*first, "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs").await.stdout;
    assert_eq!(String::from_utf8_lossy(&interfaces), "lo\n");

    let noisy = Exec::new(
        User::Learner,
        &["sh", "-c", "yes | head -c 5000000; echo end"],
        Duration::from_secs(120),
    );
    let output = first.exec(Exec { max_output_bytes: 1000, ..noisy }).await.unwrap().stdout;
    assert!(output.len() == 1000 && output.ends_with(b"y\nend\n"));

    let slow = Exec::new(User::Learner, &["sleep", "600"], Duration::from_secs(1));
    assert_eq!(first.exec(slow).await.unwrap().exit, Exit::TimedOut);
    let hog = "python3 -c \"import time; held = b'x' * (1 << 30); time.sleep(600)\"";
    assert_eq!(shell(&*second, hog).await.exit, Exit::OutOfMemory);
}

#[tokio::test]
async fn local_conforms() {
    if !user::ran_as_ordinary_user() {
        conformance(
            &*sandbox::connect(SandboxKind::Local, &Settings::load().unwrap()).unwrap(),
            None,
        )
        .await;
    }
}

#[tokio::test]
async fn local_shows_nothing_of_its_user_and_keeps_no_process() {
    if user::ran_as_ordinary_user() {
        return;
    }
    let provider = sandbox::connect(SandboxKind::Local, &Settings::load().unwrap()).unwrap();
    let Build::Ready(image) = build(&*provider, None, "true").await else {
        panic!("it did not build")
    };
    let sandbox = start(&*image, Resources { memory_mb: 4096, ..LIMITS }).await;

    let private = user::new_folder();
    let visible = shell(
        &*sandbox,
        &format!("ls -d {} /etc/shadow /var/log /run /sys", private.path().display()),
    )
    .await;
    assert_eq!(String::from_utf8_lossy(&visible.stdout), "");
    let names =
        shell(&*sandbox, r"cat /proc/*/environ | tr '\0' '\n' | cut -d= -f1 | sort -u | xargs")
            .await
            .stdout;
    assert_eq!(String::from_utf8_lossy(&names), "HOME PATH PWD\n");
    assert!(!shell(&*sandbox, "touch /usr/x || touch /x || touch /etc/x").await.succeeded());

    let mark = format!("600.{}", fastrand::u32(..));
    assert!(shell(&*sandbox, &format!("setsid sleep {mark} &")).await.succeeded());
    assert!(!is_running(&mark));
    let crowd = shell(&*sandbox, "for i in $(seq 1100); do sleep 600 & done; wait").await;
    assert_eq!(crowd.exit, Exit::TooManyProcesses);
}
