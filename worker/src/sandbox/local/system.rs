//! The `/usr` that a task's Dockerfile would give, made from the host's packages.
//!
//! With the host's whole `/usr`, a test could pass by a header or a program that the task lacks.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use slipway_recipes::digest::Digest;
use slipway_recipes::plan::SYSTEM_PACKAGES;
use slipway_shared::support::fault::{OrFault, Result};
use walkdir::WalkDir;

use super::debian::{self, Installed};
use super::jail::{USR, folder_name};
use super::runtime::{BYTECODE_FOLDER, Runtime};

/// How the names begin of what the runtime's slim images have beyond a bare Debian.
const IN_SLIM_IMAGES: [&str; 19] = [
    "apt",
    "libbz2-",
    "libdb5",
    "libexpat1",
    "libffi",
    "libgdbm",
    "liblzma",
    "libncursesw",
    "libnsl",
    "libreadline",
    "libsqlite3-0",
    "libssl",
    "libtirpc",
    "libuuid",
    "libzstd",
    "netbase",
    "openssl",
    "tzdata",
    "zlib1g",
];
const NOT_COPIED: [&str; 5] =
    ["share/doc", "share/info", "share/lintian", "share/locale", "share/man"];

pub struct System {
    installed: Installed,
    names: BTreeSet<String>,
    /// What apt is told is installed.
    status: String,
    /// The folder that the interpreter's own files are mounted in, if that is inside `/usr`.
    runtime_home: Option<PathBuf>,
}

impl System {
    /// `None` on a host that is not of Debian's family.
    pub fn of_host(runtime: &Runtime) -> Result<Option<Self>> {
        let Some(installed) = Installed::read().filter(|_| Path::new("/bin").is_symlink()) else {
            return Ok(None);
        };
        let (of_runtime, headers) = runtime.debian_packages();
        let is_in_image = |name: &str| {
            let is_library = |start: &&str| {
                name.starts_with(start) && (start.starts_with("lib") || name == *start)
            };
            IN_SLIM_IMAGES.iter().any(is_library) && !name.ends_with("-dev")
        };
        let mut names = installed.closure(|name| {
            is_in_image(name)
                || SYSTEM_PACKAGES.split(' ').any(|wanted| wanted == name)
                || of_runtime.iter().any(|wanted| wanted == name)
        });
        let status = installed.status(&names)?;
        // Without what they depend on, which is other libraries' headers.
        names.extend(headers);
        let runtime_home = runtime.home_inside_usr().map(Path::to_owned);
        Ok(Some(Self { installed, names, status, runtime_home }))
    }

    pub fn key(&self) -> Digest {
        Digest::of(format!("system {} {:?}", self.status, self.runtime_home))
    }

    /// Copies the files of its packages into `usr`.
    pub fn write(&self, usr: &Path) -> Result<()> {
        let mut files = self.installed.files(&self.names)?;
        // No package lists the runtime's bytecode, and without it every start would compile it again.
        let caches = files.iter().flat_map(|path| fs::read_dir(path.join(BYTECODE_FOLDER)));
        files.extend(Vec::from_iter(caches.flatten().flatten().map(|entry| entry.path())));
        let write = || {
            for (path, place) in
                files.iter().filter_map(|path| Some((path, usr.join(place_of(path)?))))
            {
                // An image's maker may have deleted some, and a few are for root alone.
                match put(path, &place, copy) {
                    Err(error)
                        if [io::ErrorKind::NotFound, io::ErrorKind::PermissionDenied]
                            .contains(&error.kind()) => {}
                    done => done?,
                }
            }
            if let Some(home) = self.runtime_home.as_deref().and_then(place_of) {
                fs::create_dir_all(usr.join(home))?;
            }
            link_alternatives(usr)
        };
        write().or_transient("copy the system's files")
    }

    /// Fills `usr` with that of the layer `base`, and the packages. The inner error is a failed build's log.
    pub fn write_with(
        &self,
        names: &[String],
        base: &Path,
        usr: &Path,
        work: &Path,
    ) -> Result<std::result::Result<(), String>> {
        let folders = match debian::unpack(names, &self.status, work)? {
            Ok(folders) => folders,
            Err(log) => return Ok(Err(log)),
        };
        let base = base.join(folder_name(USR));
        let write = || {
            let tops = folders.iter().map(|folder| (folder.as_path(), "/"));
            for (top, prefix) in [(&*base, "/usr")].into_iter().chain(tops) {
                for entry in WalkDir::new(top).min_depth(1) {
                    let path = entry?.into_path();
                    let inside = Path::new(prefix).join(path.strip_prefix(top).unwrap_or(&path));
                    if let Some(place) = place_of(&inside) {
                        put(&path, &usr.join(place), |from, to| fs::hard_link(from, to))?;
                    }
                }
            }
            link_alternatives(usr)
        };
        write().or_transient("add system packages").map(Ok)
    }
}

/// Where a package's file lies below `/usr`, which `/bin` and `/lib` lead into.
fn place_of(path: &Path) -> Option<PathBuf> {
    let is_merged = ["/bin", "/sbin", "/lib", "/lib64"]
        .iter()
        .any(|top| path.starts_with(top) && path != Path::new(top));
    let place = path.strip_prefix(if is_merged { "/" } else { "/usr" }).ok()?;
    (!NOT_COPIED.iter().any(|folder| place.starts_with(folder))).then(|| place.into())
}

fn put(from: &Path, to: &Path, transfer: fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    let folder = if kind.is_dir() { to } else { to.parent().unwrap_or(to) };
    // A link could lead out of the copy, and into the host's own files.
    let mut above = folder.ancestors().take_while(|place| !place.ends_with(folder_name(USR)));
    if above.any(Path::is_symlink) {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    match to.symlink_metadata() {
        Ok(there) if there.is_dir() => return Ok(()),
        Ok(_) => fs::remove_file(to)?,
        Err(_) => {}
    }
    if kind.is_symlink() { symlink(fs::read_link(from)?, to) } else { transfer(from, to) }
}

/// Cached bytecode is valid only while the times hold.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
}

/// Names such as `cc` and `awk` belong to no package: an install's script makes them.
fn link_alternatives(usr: &Path) -> io::Result<()> {
    let has = |name: &str| usr.join("bin").join(name).symlink_metadata().is_ok();
    for (name, choices) in ALTERNATIVES {
        if let Some(choice) = choices.split(' ').find(|choice| has(choice) && !has(name)) {
            symlink(choice, usr.join("bin").join(name))?;
        }
    }
    Ok(())
}

const ALTERNATIVES: [(&str, &str); 11] = [
    ("awk", "mawk gawk"),
    ("c++", "g++"),
    ("c89", "c89-gcc"),
    ("c99", "c99-gcc"),
    ("cc", "gcc"),
    ("convert", "convert-im6.q16 convert-im7.q16"),
    ("f95", "gfortran"),
    ("pager", "less more"),
    ("sh", "dash"),
    ("which", "which.debianutils"),
    ("yacc", "bison.yacc"),
];
