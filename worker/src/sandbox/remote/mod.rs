//! What Docker, Modal and Daytona have in common. Each is a small [`Backend`]; everything else
//! is written once, here, so that a timeout or a memory kill means the same on all three.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use slipway_recipes::digest::Digest;
use slipway_recipes::dockerfile::split_at_source;
use slipway_recipes::plan::{BuildPlan, LEARNER, Step};
use slipway_recipes::text::tail;
use slipway_recipes::toolchain::PINS_FILE;
use slipway_recipes::tree::FileTree;
use slipway_shared::support::fault::{Fault, Result};
use slipway_shared::support::retry;
use tokio_util::task::TaskTracker;

use super::registry::Logins;
use super::seam::{Build, Exec, Exit, Image, Listed, Provider, Ran, Sandbox, StartOptions, User};

/// Deletions that must finish even though their stage was stopped.
static CLEAN_UP: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Call before the process exits. It waits a few seconds for pending deletions, and leaves any
/// that remain to the reaper.
pub async fn finish_deleting() {
    CLEAN_UP.close();
    let _ = tokio::time::timeout(Duration::from_secs(10), CLEAN_UP.wait()).await;
}

const BUILD_TIMEOUT: Duration = Duration::from_secs(1800);
/// Added to a command's timeout, to allow for moving its input and output.
const EXEC_OVERHEAD: Duration = Duration::from_secs(300);
const TRIES: u32 = 4;
const FIRST_RETRY_WAIT: Duration = Duration::from_millis(200);
/// For a longer wait the job goes back to the queue, where it holds no slot and no sandbox.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(5);

pub type Labels = BTreeMap<String, String>;

/// A build context, and what a backend needs to name its image.
pub struct Context<'a> {
    pub files: &'a FileTree,
    pub digest: Digest,
    /// Whether it is a layer of dependencies, which many pull requests come back to. No other
    /// image is worth paying to keep.
    pub is_layer: bool,
}

impl<'a> Context<'a> {
    pub fn of(files: &'a FileTree) -> Self {
        Self { files, digest: files.digest(), is_layer: false }
    }

    fn of_plan(files: &'a FileTree) -> Self {
        let context = Self::of(files);
        // An image that finds pins is read once.
        let is_layer = !context.holds_source() && !context.dockerfile().contains(PINS_FILE);
        Self { is_layer: is_layer && context.prebuilt().is_none(), ..context }
    }

    pub fn dockerfile(&self) -> Cow<'a, str> {
        self.files.text("Dockerfile").unwrap_or_default()
    }

    pub fn holds_source(&self) -> bool {
        !split_at_source(&self.dockerfile()).1.is_empty()
    }

    /// The image that it starts from, if it adds nothing to that.
    pub fn prebuilt(&self) -> Option<String> {
        match Vec::from_iter(self.dockerfile().split_whitespace())[..] {
            ["FROM", image] => Some(image.into()),
            _ => None,
        }
    }
}

pub enum Built {
    /// The provider's name for the image.
    Image(String),
    /// One of the Dockerfile's own commands failed, with this log. Any other failure is a `Fault`.
    Failed(String),
}

#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// A cheap call that checks the credentials.
    async fn check(&self) -> Result<()>;
    /// See [`Provider::check_for_campaigns`].
    async fn check_for_campaigns(&self) -> Result<()> {
        Ok(())
    }
    /// See [`Provider::obstacle_to_harbor`].
    async fn obstacle_to_harbor(&self) -> Result<Option<String>> {
        Ok(None)
    }
    async fn build(&self, context: Context<'_>, logins: &Logins) -> Result<Built>;
    /// Starts an idle sandbox with no network.
    async fn create(&self, image: &str, options: &StartOptions) -> Result<Box<dyn Session>>;
    /// The live sandboxes that carry [`super::OURS`].
    async fn list(&self) -> Result<Vec<Listed>>;
    /// Succeeds if it is gone already.
    async fn delete(&self, id: &str) -> Result<()>;
    async fn prune_images(&self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
pub trait Session: Send + Sync {
    fn id(&self) -> &str;
    /// Runs as root, and returns standard output. The command reads exactly `stdin`, and needs no end of file.
    async fn run(&self, argv: Vec<String>, stdin: &[u8], limit: Duration) -> Result<Vec<u8>>;
    /// Whether the whole sandbox ran out of memory. Asked when a command ends without a report.
    async fn died_of_memory(&self) -> bool;
    /// See [`Sandbox::attach`].
    async fn attach(&self, _argv: &[String]) -> Result<Option<i32>> {
        Err(super::seam::cannot_attach())
    }
}

pub struct Remote(Arc<dyn Backend>, Logins);

impl Remote {
    pub fn on(backend: impl Backend) -> Self {
        Self(Arc::new(backend), Logins::default())
    }

    async fn build(&self, context: Context<'_>) -> Result<Build> {
        let build = self.0.build(context, &self.1);
        let late = |_| Err(Fault::Transient("an image build ran out of time".into()));
        let built = tokio::time::timeout(BUILD_TIMEOUT, build).await.unwrap_or_else(late);
        Ok(match built.map_err(|fault| self.1.hidden_in_fault(fault))? {
            Built::Image(name) => {
                Build::Ready(Box::new(RemoteImage { backend: self.0.clone(), name }))
            }
            Built::Failed(log) => Build::Failed(self.1.hidden_in(log)),
        })
    }
}

#[async_trait]
impl Provider for Remote {
    async fn check(&self, _base_image: Option<&str>) -> Result<()> {
        self.0.check().await
    }

    async fn check_for_campaigns(&self) -> Result<()> {
        self.0.check_for_campaigns().await
    }

    async fn obstacle_to_harbor(&self) -> Result<Option<String>> {
        self.0.obstacle_to_harbor().await
    }

    async fn ensure_image(&self, plan: &BuildPlan) -> Result<Build> {
        let build = self.build(Context::of_plan(&plan.context())).await?;
        // If the steps that every task starts with fail too, the project is not to blame.
        let common_steps = plan.steps.iter().take_while(|step| {
            matches!(step, Step::System(_) | Step::Runtime | Step::Installer(_))
        });
        let common_plan = BuildPlan::on(&plan.base_image).then(common_steps.cloned());
        if matches!(build, Build::Failed(_))
            && let Build::Failed(log) = self.ensure_task_image(&common_plan.context()).await?
        {
            let image = &plan.base_image;
            return Err(Fault::Transient(format!(
                "cannot prepare {image}, which must be Debian, with the tools of its language's official image: {}",
                tail(&log, 400)
            )));
        }
        Ok(build)
    }

    async fn ensure_task_image(&self, context: &FileTree) -> Result<Build> {
        self.build(Context::of(context)).await
    }

    fn builds_dockerfiles(&self) -> bool {
        true
    }

    async fn list(&self) -> Result<Vec<Listed>> {
        self.0.list().await
    }

    async fn delete(&self, id: &str) -> Result<()> {
        self.0.delete(id).await
    }

    async fn prune_images(&self) -> Result<()> {
        self.0.prune_images().await
    }
}

struct RemoteImage {
    backend: Arc<dyn Backend>,
    name: String,
}

#[async_trait]
impl Image for RemoteImage {
    async fn start(&self, options: &StartOptions) -> Result<Box<dyn Sandbox>> {
        let (backend, image, options) = (self.backend.clone(), self.name.clone(), options.clone());
        // Creation finishes even if the stage is stopped, so that the new sandbox can be deleted.
        let create = CLEAN_UP.spawn(async move {
            let session = backend.create(&image, &options).await?;
            Ok(Box::new(RemoteSandbox { backend, session, is_deleted: false.into() })
                as Box<dyn Sandbox>)
        });
        create
            .await
            .unwrap_or_else(|_| Err(Fault::Transient("creating a sandbox was cut short".into())))
    }
}

struct RemoteSandbox {
    backend: Arc<dyn Backend>,
    session: Box<dyn Session>,
    is_deleted: AtomicBool,
}

impl RemoteSandbox {
    fn start_deleting(&self) -> Option<tokio::task::JoinHandle<()>> {
        if self.is_deleted.swap(true, Ordering::Relaxed) {
            return None;
        }
        let (backend, id) = (self.backend.clone(), self.session.id().to_owned());
        Some(CLEAN_UP.spawn(async move {
            if let Err(fault) = backend.delete(&id).await {
                tracing::warn!(sandbox = id, %fault, "a sandbox is left to the reaper");
            }
        }))
    }
}

impl Drop for RemoteSandbox {
    fn drop(&mut self) {
        self.start_deleting();
    }
}

#[async_trait]
impl Sandbox for RemoteSandbox {
    async fn exec(&self, exec: Exec) -> Result<Ran> {
        let user = if exec.user == User::Learner { LEARNER } else { "root" };
        let numbers =
            [exec.timeout.as_secs().max(1), exec.stdin.len() as u64, exec.max_output_bytes as u64];
        let wrapper = ["sh", "-c", include_str!("wrapper.sh"), "sh", user].map(String::from);
        let numbers = numbers.map(|number| number.to_string());
        let argv = [&wrapper[..], &numbers, &exec.argv].concat();
        let limit = exec.timeout + EXEC_OVERHEAD;
        let report = tokio::time::timeout(limit, self.session.run(argv, &exec.stdin, limit)).await;
        let cut =
            || Fault::Transient("the sandbox ended, or its output was cut, in mid-command".into());
        let report = report.unwrap_or_else(|_| Err(cut()));
        match report.and_then(|report| read_report(&report).ok_or_else(cut)) {
            Err(Fault::Transient(_)) if self.session.died_of_memory().await => {
                Ok(Ran { exit: Exit::OutOfMemory, stdout: Vec::new(), stderr: Vec::new() })
            }
            ran => ran,
        }
    }

    async fn attach(&self, argv: &[String]) -> Result<Option<i32>> {
        self.session.attach(argv).await
    }

    async fn delete(&self) {
        if let Some(deleting) = self.start_deleting() {
            let _ = deleting.await;
        }
    }
}

/// Parses what `wrapper.sh` prints. Returns `None` if it is incomplete, so that truncated output is
/// never taken for a test result.
fn read_report(report: &[u8]) -> Option<Ran> {
    let (header, body) = report.split_at(report.iter().position(|&byte| byte == b'\n')? + 1);
    let ["ran", ending, errors, output] =
        str::from_utf8(header).ok()?.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let exit = match ending {
        "timed_out" => Exit::TimedOut,
        "out_of_memory" => Exit::OutOfMemory,
        code => Exit::Code(code.parse().ok()?),
    };
    let (stderr, stdout) = body.split_at_checked(errors.parse().ok()?)?;
    let is_whole = stdout.len() == output.parse::<usize>().ok()?;
    is_whole.then(|| Ran { exit, stdout: stdout.into(), stderr: stderr.into() })
}

/// Retries `call` after a brief failure, so that the whole stage need not run again. The call must
/// be safe to repeat.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let wait = |fault: &Fault, failures| match fault {
        Fault::Transient(_) if failures < TRIES => Some(retry::delay(FIRST_RETRY_WAIT, failures)),
        Fault::Busy(_, wait) if failures < TRIES && *wait <= MAX_RETRY_WAIT => Some(*wait),
        _ => None,
    };
    retry::repeat(call, wait).await
}

/// Refuses a URL that would send credentials unencrypted to another machine.
pub fn require_tls(url: &str) -> Result<url::Url> {
    let parsed = url::Url::parse(url)
        .map_err(|_| Fault::Permanent("a provider's URL is not valid".into()))?;
    let is_loopback = match parsed.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    };
    if parsed.scheme() == "https" || (parsed.scheme() == "http" && is_loopback) {
        return Ok(parsed);
    }
    Err(Fault::Permanent(format!(
        "{} must be reached over https",
        parsed.host_str().unwrap_or("a provider")
    )))
}

/// A name that no other sandbox or command has.
pub fn unique_name() -> String {
    format!("slipway-{}", uuid())
}

pub fn uuid() -> String {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_report_is_rejected() {
        let report = b"ran 3 2 4\ne\nout\n";
        let ran = read_report(report).unwrap();
        assert_eq!(
            (ran.exit, &ran.stderr[..], &ran.stdout[..]),
            (Exit::Code(3), &b"e\n"[..], &b"out\n"[..])
        );
        assert!((0..report.len()).all(|end| read_report(&report[..end]).is_none()));
    }

    #[test]
    fn plain_http_is_allowed_only_on_loopback() {
        assert!(
            ["https://a.example", "http://127.0.0.1:1", "http://localhost"]
                .iter()
                .all(|url| require_tls(url).is_ok())
        );
        assert!(
            ["http://a.example", "http://localhost.example", "nonsense"]
                .iter()
                .all(|url| require_tls(url).is_err())
        );
    }
}
