//! Users are not root, so when the tests are, what they start runs as `nobody`.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use slipway_shared::support::disk::Scratch;

pub const NOBODY: u32 = 65534;
/// How this machine reaches a package index.
const PASSED_ON: [&str; 7] = [
    "SSL_CERT_FILE",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
];

/// Holds all that one run of the tests writes. The next run sweeps it away.
static RUN_FOLDER: LazyLock<Scratch> = LazyLock::new(|| {
    let parent = std::env::temp_dir().join(format!("slipway-tests-{}", own_id()));
    let scratch = Scratch::create_in(&parent).unwrap();
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o711)).unwrap();
    scratch
});

fn own_id() -> u32 {
    fs::metadata("/proc/self").unwrap().uid()
}

pub fn is_root() -> bool {
    own_id() == 0
}

/// Makes a folder, and all in it, the ordinary user's.
pub fn hand_over(folder: &Path) {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .for_each(|entry| hand_over_one(entry.path()));
}

fn hand_over_one(path: &Path) {
    if is_root() {
        let _ = lchown(path, Some(NOBODY), Some(NOBODY));
    }
}

pub fn new_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir_in(RUN_FOLDER.path()).unwrap();
    hand_over(folder.path());
    folder
}

/// Shared by the tests of a run. Only its layers are kept for the next.
pub fn shared_cache() -> PathBuf {
    static CACHE: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
        let cache = new_folder();
        symlink(kept_layers(), cache.path().join("layers")).unwrap();
        cache
    });
    CACHE.path().into()
}

/// Toolchains and dependencies. Each is named by a hash of the commands that build it, so a change
/// to those builds a new one. They lie beside the run's folder because a layer arrives by a rename.
fn kept_layers() -> PathBuf {
    let parent = std::env::temp_dir().join(format!("slipway-test-layers-{}", own_id()));
    let layers = parent.join("layers");
    fs::DirBuilder::new().recursive(true).mode(0o755).create(&layers).unwrap();
    // The tests run what they find there.
    let owner = fs::symlink_metadata(&parent).unwrap().uid();
    assert_eq!(owner, own_id(), "{} belongs to another user; set TMPDIR", parent.display());
    fs::set_permissions(&parent, fs::Permissions::from_mode(0o755)).unwrap();
    hand_over_one(&layers);
    layers
}

/// Runs `program` as the ordinary user, at home in `home`, with none of our environment.
pub fn command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .env("HOME", home)
        .current_dir(home);
    command.envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.env("SLIPWAY_CACHE_DIR", shared_cache());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// One of Slipway's binaries, where the ordinary user can reach it.
pub fn binary(name: &str) -> PathBuf {
    let built = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    assert!(built.exists(), "{} is missing: run `cargo test --workspace`", built.display());
    reachable(&built)
}

pub fn reachable(program: &Path) -> PathBuf {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap();
    let copy = RUN_FOLDER.path().join(program.file_name().unwrap());
    // `cp`, because a file that we had open for writing could not be run while any fork held it.
    if !copy.exists() {
        assert!(Command::new("cp").arg(program).arg(&copy).status().unwrap().success());
    }
    copy
}

/// For a test of library code. As root, this runs the calling test again as the ordinary user, and
/// is true: the caller then has nothing left to do.
pub fn ran_as_ordinary_user() -> bool {
    if is_root() {
        rerun_this_test(|_| {});
    }
    is_root()
}

/// Runs the calling test in a process of its own, as the ordinary user.
pub fn rerun_this_test(prepare: impl FnOnce(&mut Command)) {
    let (home, thread) = (new_folder(), std::thread::current());
    let mut rerun = command(&reachable(&std::env::current_exe().unwrap()), home.path());
    prepare(rerun.env("TMPDIR", home.path()).args(["--exact", thread.name().unwrap()]));
    let output = rerun.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
}
