//! The mounts and environment of one sandbox, and running a command in it. The only user of
//! bubblewrap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::{fs, io};

use slipway_recipes::plan::{LEARNER, Registry, WORKSPACE};
use slipway_recipes::runtime::{INSTALLER, PROGRAM};
use slipway_shared::support::disk::{Scratch, remove_folder};
use slipway_shared::support::fault::{Fault, OrFault, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::limits;
use super::network::{Network, certificates};
use super::runtime::Runtime;
use super::toolchain::TOOLCHAIN;
use crate::sandbox::seam::{Exec, Exit, Ran, User};

/// All of the host's `/etc` that a sandbox sees.
const SHOWN_FROM_ETC: [&str; 12] = [
    "alternatives",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "mime.types",
    "os-release",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
    "pki/ca-trust",
    "pki/tls/certs",
];
/// Holds the accounts, the links to the runtime, and a command's input.
const OWN_FILES: &str = "/opt/sandbox";
/// The host's own, unless an image mounts another.
pub const USR: &str = "/usr";
const CERTIFICATES: &str = "/etc/ca-bundle.pem";

/// Wraps each command. Standard input is a pipe from Slipway; when it closes, Slipway has exited,
/// and this kills every process in the sandbox. bubblewrap's own guard is not enough, because it
/// misses a parent that dies while the sandbox is starting.
const DIE_WITH_PARENT: &str = r#"exec 3<&0; ( (read -r _ <&3; kill -9 -1) >/dev/null 2>&1 & )
exec "$@" <"$0" 3<&-"#;
const LIMIT_FILES: &str = "ulimit -c 0; ulimit -f 8388608 2>/dev/null";

/// A temporary folder, removed when dropped.
pub struct Folder {
    path: PathBuf,
    _scratch: Arc<Scratch>,
}

impl Folder {
    /// It does not exist until something is put in it.
    pub fn new(scratch: Arc<Scratch>) -> Self {
        Self { path: scratch.path().join(format!("{:016x}", fastrand::u64(..))), _scratch: scratch }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Err(error) = remove_folder(&self.path) {
            tracing::warn!(%error, path = %self.path.display(), "a sandbox's files could not be removed");
        }
    }
}

/// A folder that stays for as long as any clone of this does.
#[derive(Clone)]
pub struct Kept {
    pub path: PathBuf,
    keeper: Arc<dyn Send + Sync>,
}

impl Kept {
    pub fn by(path: PathBuf, keeper: impl Send + Sync + 'static) -> Self {
        Self { path, keeper: Arc::new(keeper) }
    }

    pub fn below(&self, name: &str) -> Self {
        Self { path: self.path.join(name), keeper: self.keeper.clone() }
    }
}

/// The name on the host of the folder that is mounted at `place`.
pub fn folder_name(place: &str) -> String {
    place.replace('/', "_")
}

pub struct Jail {
    folder: Folder,
    runtime: Arc<Runtime>,
    /// The user's folders, which must be hidden in case they lie inside `/usr`.
    hidden: Vec<PathBuf>,
    variables: BTreeMap<String, String>,
    /// For a build that has a network: where its packages come from.
    registry: Option<&'static Registry>,
    /// Each mount point, with its folder on the host and whether it is writable.
    mounts: BTreeMap<String, (PathBuf, bool)>,
    /// For some mount points, the folders that show through that one, the lowest first.
    beneath: BTreeMap<String, Vec<PathBuf>>,
    kept: Vec<Kept>,
}

impl Jail {
    pub fn new(
        scratch: Arc<Scratch>,
        runtime: Arc<Runtime>,
        cache: &Path,
        variables: BTreeMap<String, String>,
        registry: Option<&'static Registry>,
    ) -> io::Result<Self> {
        let folder = Folder::new(scratch);
        let own = folder.path.join(folder_name(OWN_FILES));
        fs::create_dir_all(own.join("bin"))?;
        for name in Runtime::NAMES {
            std::os::unix::fs::symlink(&runtime.executable, own.join("bin").join(name))?;
        }
        let accounts = [User::Trusted, User::Learner].map(account);
        let lines =
            |line: &dyn Fn(&str, u32) -> String| accounts.map(|(name, id)| line(name, id)).concat();
        fs::write(
            own.join("passwd"),
            lines(&|name, id| format!("{name}:x:{id}:{id}::/home/{name}:/bin/sh\n")),
        )?;
        fs::write(own.join("group"), lines(&|name, id| format!("{name}:x:{id}:\n")))?;
        fs::write(own.join("hosts"), "127.0.0.1 localhost sandbox\n::1 localhost\n")?;

        let private = [Some(cache.into()), std::env::home_dir(), std::env::current_dir().ok()];
        let is_exposed = |path: &PathBuf| {
            path.starts_with("/usr") && path.components().count() > 3 && path.exists()
        };
        let hidden = private.into_iter().flatten().filter(is_exposed).collect();
        let mounts = BTreeMap::from([(OWN_FILES.to_owned(), (own, false))]);
        let (beneath, kept) = Default::default();
        let mut jail = Self { folder, runtime, hidden, variables, registry, mounts, beneath, kept };
        for place in ["/tmp", "/var/tmp", WORKSPACE] {
            jail.add_own(place)?;
        }
        for (name, _) in accounts {
            jail.add_own(&format!("/home/{name}"))?;
        }
        Ok(jail)
    }

    /// Mounts a writable folder of the jail's own at `place`, and returns its path on the host.
    pub fn add_own(&mut self, place: &str) -> io::Result<PathBuf> {
        let path = self.folder.path.join(folder_name(place));
        fs::create_dir_all(&path)?;
        self.mounts.insert(place.into(), (path.clone(), true));
        Ok(path)
    }

    pub fn add_shared(&mut self, place: &str, folder: Kept) {
        self.mounts.insert(place.into(), (folder.path.clone(), false));
        self.kept.push(folder);
    }

    /// Unlike any other mount, this lets what a command writes reach other sandboxes.
    pub fn add_writable(&mut self, place: &str, folder: Kept) {
        self.mounts.insert(place.into(), (folder.path.clone(), true));
        self.kept.push(folder);
    }

    /// Lets `folders` show through what is mounted at `place`. No write reaches them.
    pub fn add_beneath(&mut self, place: &str, folders: Vec<Kept>) -> io::Result<()> {
        if !folders.is_empty() {
            fs::create_dir_all(self.overlay_scratch(place))?;
            self.beneath
                .insert(place.into(), folders.iter().map(|kept| kept.path.clone()).collect());
            self.kept.extend(folders);
        }
        Ok(())
    }

    fn overlay_scratch(&self, place: &str) -> PathBuf {
        self.folder.path.join(folder_name(place) + ".overlay")
    }

    /// The folder that holds all that it can write.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn into_folder(self) -> Folder {
        self.folder
    }

    pub async fn run(&self, exec: Exec, memory_mb: Option<u64>) -> Result<Ran> {
        let input_name = format!("input-{:x}", fastrand::u64(..));
        let input = self.mounts[OWN_FILES].0.join(&input_name);
        fs::write(&input, &exec.stdin).or_transient("pass input to a sandbox")?;
        let network = self.open_network().or_transient("give a sandbox its network")?;
        let mut command = self.command(exec.user, network.as_ref());
        let wrapper = format!("{LIMIT_FILES}; {DIE_WITH_PARENT}");
        command.args(["--", "/bin/sh", "-c", &wrapper, &format!("{OWN_FILES}/{input_name}")]);
        if let Some(network) = &network {
            command.args(["/bin/sh", "-c", &format!("{} && exec \"$@\"", network.start), "sh"]);
        }
        command.args(&exec.argv);
        let mut child = spawn(&mut command)?;
        let (pid, lifeline) = (child.id().unwrap_or(0), child.stdin.take());
        let stdout = read_tail(child.stdout.take(), exec.max_output_bytes);
        let stderr = read_tail(child.stderr.take(), exec.max_output_bytes);
        let supervise = async {
            let exit = tokio::select! {
                status = child.wait() => status.ok().and_then(|status| status.code()).map(Exit::Code),
                () = tokio::time::sleep(exec.timeout) => Some(Exit::TimedOut),
                exceeded = limits::exceeded(pid, memory_mb) => Some(exceeded),
            };
            drop(lifeline);
            let _ = child.kill().await;
            exit
        };
        // The pipes close only when the last process in the sandbox has exited.
        let (exit, stdout, stderr) = tokio::join!(supervise, stdout, stderr);
        let _ = fs::remove_file(input);
        match exit {
            None => Err(Fault::Transient("the sandbox was killed from outside".into())),
            Some(Exit::Code(1)) if stderr.starts_with(b"bwrap: ") => {
                Err(Fault::Transient(String::from_utf8_lossy(&stderr).trim().into()))
            }
            Some(exit) => Ok(Ran { exit, stdout, stderr }),
        }
    }

    /// Starts one of Slipway's scripts as the learner. Every process in the jail ends when it does.
    pub fn start_as_process_1(&mut self, name: &str, script: &str) -> Result<Child> {
        // Otherwise files there would fill the host's memory, and count against no limit.
        self.add_own("/dev/shm").or_transient("prepare a sandbox")?;
        fs::write(self.mounts[OWN_FILES].0.join(name), script).or_transient("prepare a sandbox")?;
        let mut command = self.command(User::Learner, None);
        command.args(["--remount-ro", "/dev", "--as-pid-1", "--", "/bin/sh", "-c"]);
        spawn(
            command.arg(format!(
                "{LIMIT_FILES}; exec {OWN_FILES}/bin/{PROGRAM} -I -S {OWN_FILES}/{name}"
            )),
        )
    }

    pub async fn attach(&self, argv: &[String]) -> Result<Option<i32>> {
        let mut command = self.command(User::Learner, None);
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
        Ok(command.arg("--").args(argv).status().await.or_permanent("start bwrap")?.code())
    }

    fn open_network(&self) -> io::Result<Option<Network>> {
        let (own, interpreter) = (&self.mounts[OWN_FILES].0, format!("{OWN_FILES}/bin/{PROGRAM}"));
        self.registry
            .map(|registry| Network::open(registry, own, OWN_FILES, &interpreter))
            .transpose()
    }

    fn command(&self, user: User, network: Option<&Network>) -> Command {
        let (name, id) = account(user);
        let mut command = Command::new(find_bubblewrap());
        // bubblewrap's own environment is readable from inside, as that of process 1. It must not
        // get the image's variables either, since an LD_PRELOAD among them would act on the host.
        command.env_clear();
        for (variable, value) in self.environment(name, network) {
            command.args(["--setenv", &variable, &value]);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.kill_on_drop(true).process_group(0).current_dir("/");
        command.args(["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]);
        command.args(["--cap-drop", "ALL", "--hostname", "sandbox"]);
        command.args(["--uid", &id.to_string(), "--gid", &id.to_string()]);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        self.mount_host(&mut command);
        for (place, (folder, writable)) in &self.mounts {
            let beneath = self.beneath.get(place);
            for lower in beneath.into_iter().flatten() {
                command.arg("--overlay-src").arg(lower);
            }
            match (beneath, writable) {
                (None, true) => command.arg("--bind").arg(folder),
                (None, false) => command.arg("--ro-bind").arg(folder),
                (Some(_), true) => {
                    command.arg("--overlay").arg(folder).arg(self.overlay_scratch(place))
                }
                (Some(_), false) => command.arg("--overlay-src").arg(folder).arg("--ro-overlay"),
            }
            .arg(place);
        }
        self.mount_runtime(&mut command);
        command.args(["--remount-ro", "/", "--chdir", WORKSPACE]);
        command
    }

    fn mount_host(&self, command: &mut Command) {
        let show = |command: &mut Command, from: &Path, to: &Path| {
            command.arg("--ro-bind-try").arg(from).arg(to);
        };
        for top in ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"].map(Path::new) {
            match fs::read_link(top) {
                Ok(target) => drop(command.arg("--symlink").arg(target).arg(top)),
                Err(_) if self.mounts.contains_key(USR) => {}
                Err(_) => show(command, top, top),
            }
        }
        let is_exposed = |folder: &&PathBuf| {
            !self.mounts.contains_key(USR) && !self.runtime.executable.starts_with(folder)
        };
        for folder in self.hidden.iter().filter(is_exposed) {
            command.arg("--tmpfs").arg(folder);
        }
        let own = &self.mounts[OWN_FILES].0;
        for name in SHOWN_FROM_ETC.into_iter().chain(["passwd", "group", "hosts"]) {
            let place = Path::new("/etc").join(name);
            let is_hosts_own = SHOWN_FROM_ETC.contains(&name);
            show(command, &if is_hosts_own { place.clone() } else { own.join(name) }, &place);
        }
        if let Some(bundle) = self.registry.and_then(|_| certificates::bundle()) {
            show(command, &bundle, Path::new(CERTIFICATES));
        }
    }

    fn environment(&self, user: &str, network: Option<&Network>) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        let path = variables.remove("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
        // As in a real image, the chosen toolchain comes before the system's on PATH.
        let is_downloaded = self.mounts.contains_key(TOOLCHAIN);
        let downloaded = if is_downloaded { format!("{TOOLCHAIN}/bin:") } else { String::new() };
        let (ahead, system) = path.split_at(path.find("/usr/").unwrap_or(path.len()));
        variables.insert("PATH".into(), format!("{ahead}{downloaded}{OWN_FILES}/bin:{system}"));
        variables.insert("HOME".into(), format!("/home/{user}"));
        variables.extend(network.into_iter().flat_map(|network| network.variables.clone()));
        let trusting = self.registry.filter(|_| certificates::bundle().is_some());
        let names = trusting.into_iter().flat_map(certificates::variables);
        variables.extend(names.map(|name| (name.into(), CERTIFICATES.into())));
        variables
    }

    /// Mounts the interpreter. This must come last, since it may lie below `/tmp` or `/home`.
    fn mount_runtime(&self, command: &mut Command) {
        let (is_host_usr, home) = (!self.mounts.contains_key(USR), self.runtime.home_inside_usr());
        let home = home.filter(|_| !is_host_usr);
        command.args(home.into_iter().flat_map(|home| [Path::new("--tmpfs"), home]));
        for part in self.runtime.own_parts() {
            command.arg("--ro-bind").arg(&part).arg(&part);
        }
        command.args(home.into_iter().flat_map(|home| [Path::new("--remount-ro"), home]));
        // Once the installer is there the host's packages are not needed. Hide them: one may hold the fix.
        let folders = self.runtime.package_folders().into_iter();
        let is_shown = |folder: &Path| {
            is_host_usr || self.runtime.own_parts().iter().any(|part| folder.starts_with(part))
        };
        for folder in
            folders.filter(|folder| folder.is_dir() && !folder.is_symlink() && is_shown(folder))
        {
            if self.mounts.get(INSTALLER).is_some_and(|(_, writable)| !writable) {
                command.arg("--tmpfs").arg(&folder).arg("--remount-ro").arg(&folder);
            }
        }
    }
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Fault::Permanent("bwrap is not installed".into()),
        _ => Fault::Transient(format!("cannot start bwrap: {error}")),
    })
}

/// Neither account is root, because an unprivileged root could not make the verifier's nested
/// namespace.
fn account(user: User) -> (&'static str, u32) {
    match user {
        User::Trusted => ("verifier", 999),
        User::Learner => (LEARNER, 1000),
    }
}

/// Searches `PATH` here, because bubblewrap is started with an empty environment.
fn find_bubblewrap() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join("bwrap"));
    candidates
        .find(|candidate| candidate.is_absolute() && candidate.is_file())
        .unwrap_or("/usr/bin/bwrap".into())
}

/// Reads a stream to its end, and keeps the last `max_bytes`.
pub async fn read_tail(stream: Option<impl AsyncRead + Unpin>, max_bytes: usize) -> Vec<u8> {
    let (mut kept, Some(mut stream)) = (Vec::with_capacity(8192), stream) else {
        return Vec::new();
    };
    while stream.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        if kept.len() > max_bytes.saturating_mul(2) {
            kept.drain(..kept.len() - max_bytes);
        }
    }
    kept.split_off(kept.len().saturating_sub(max_bytes))
}
