//! The archives in `tests/released/`: packing one, and unpacking it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::project::Finished;
use crate::support::{checkout, user};

pub fn stored(release: &str, name: &str) -> PathBuf {
    checkout().join("tests/released").join(release).join(name)
}

/// Where this build's sample goes. A sample is never written twice.
pub fn unwritten(name: &str) -> PathBuf {
    let release = std::env::var("RELEASE").expect("set RELEASE to the release's commit");
    let archive = stored(&release, name);
    assert!(!archive.exists(), "{} exists, and a sample is never rewritten", archive.display());
    fs::create_dir_all(stored(&release, "")).unwrap();
    archive
}

/// `parts` are paths below `folder`. Zstandard's window spans the files that every task repeats.
pub fn pack(folder: &Path, parts: &str, archive: &Path) {
    let files = parts.split(' ').flat_map(|part| walkdir::WalkDir::new(folder.join(part)));
    for file in files.map(Result::unwrap).filter(|file| file.file_type().is_file()) {
        let bytes = fs::read(file.path()).unwrap();
        // Artifacts are compressed.
        let clear = zstd::decode_all(&*bytes).unwrap_or(bytes);
        let scratch = folder.parent().unwrap().to_str().unwrap();
        let names_scratch = String::from_utf8_lossy(&clear).contains(scratch);
        assert!(!names_scratch, "{} holds a path of this machine", file.path().display());
    }
    let plain = tempfile::NamedTempFile::new().unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--sort=name", "-cf"]).arg(plain.path());
    Finished::of(tar.args(parts.split(' ')).current_dir(folder)).expect(0);
    fs::write(archive, zstd::encode_all(plain.reopen().unwrap(), 19).unwrap()).unwrap();
}

pub fn unpack(archive: &Path, folder: &Path) {
    let (mut bytes, plain) = (fs::read(archive).unwrap(), tempfile::NamedTempFile::new().unwrap());
    // `tar` itself reads the first release's gzip, but would need a program for Zstandard.
    if archive.extension().is_some_and(|end| end == "zst") {
        bytes = zstd::decode_all(&*bytes).unwrap();
    }
    fs::write(&plain, bytes).unwrap();
    Finished::of(Command::new("tar").arg("-xf").arg(plain.path()).current_dir(folder)).expect(0);
    user::hand_over(folder);
}
