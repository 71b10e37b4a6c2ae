//! Build steps that several languages use.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::plan::{BuildPlan, Registry, Step, VENV, WORKSPACE};
use super::runtime::{IN_A_TASK, NAME, PROGRAM};
use super::spec::EnvironmentSpec;
use crate::base::text::shell_word;
use crate::base::tree::{FileTree, folder_of};

/// Holds a project's manifests without its code, for building the dependencies alone.
pub(crate) const SKELETON: &str = "/opt/venv/skeleton";
pub(crate) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Docker reads at most 64 KiB on a line, and quoting makes text longer.
const MAX_WRITTEN_BYTES: usize = 20_000;
const MAX_PACKED_BYTES: usize = 60_000;

pub(crate) fn online(commands: Vec<String>) -> impl Iterator<Item = Step> {
    commands.into_iter().map(|command| Step::Run { command, network: true })
}

pub(crate) fn copy_source(files: &FileTree) -> Step {
    Step::Copy { from: "source".into(), to: WORKSPACE.into(), files: files.clone() }
}

/// Commands that write text files below [`SKELETON`]. Tasks share no layer after a `COPY`.
pub(crate) fn write_skeleton(files: &FileTree) -> Vec<String> {
    let mut commands = vec![format!("mkdir -p {SKELETON}")];
    for (path, file) in files.iter() {
        let path = format!("{SKELETON}/{path}");
        let (folder, path) = (shell_word(folder_of(&path)), shell_word(&path));
        let mut parts = vec![String::new()];
        for character in file.text().chars() {
            match parts.last_mut() {
                Some(part) if part.len() < MAX_WRITTEN_BYTES / 2 => part.push(character),
                _ => parts.push(character.into()),
            }
        }
        for part in parts {
            let write = format!("mkdir -p {folder} && printf %s {} >>{path}", shell_word(&part));
            match commands.last_mut() {
                Some(last) if last.len() + write.len() < MAX_WRITTEN_BYTES => {
                    *last += &format!(" && {write}");
                }
                _ => commands.push(write),
            }
        }
    }
    commands
}

/// The same for one large file. Written out, a lock file could take more steps than an image may have.
pub(crate) fn write_packed(path: &str, text: &str) -> Vec<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    let packed = packer.write_all(text.as_bytes()).and_then(|()| packer.finish());
    let packed = BASE64_STANDARD.encode(packed.expect("memory can be written"));
    let (path, kept) = (shell_word(&format!("{SKELETON}/{path}")), format!("{SKELETON}/packed"));
    let parts = packed.as_bytes().chunks(MAX_PACKED_BYTES).map(String::from_utf8_lossy);
    let mut commands = Vec::from_iter(parts.map(|part| format!("printf %s {part} >>{kept}")));
    let last = commands.last_mut().expect("even nothing packs to something");
    *last += &format!(" && base64 -d {kept} | gunzip >{path} && rm {kept}");
    commands
}

/// The base for a compiler that the image keeps in `tools`. `wrapper` goes on the path as `name`,
/// once `prepare` has run.  The verifier needs its runtime too.
pub(crate) fn compiler_base(
    image: &str,
    registry: &'static Registry,
    tools: &str,
    prepare: &str,
    wrapper: Option<(&str, &str)>,
) -> BuildPlan {
    let variables =
        [("PATH", format!("{VENV}/bin:{tools}:{SYSTEM_PATH}")), ("LANG", "C.UTF-8".into())];
    let mut command = format!(
        "mkdir -p {VENV}/bin {VENV}/seed && ln -s \"$(command -v {PROGRAM})\" {VENV}/bin/{NAME} && {prepare}"
    );
    if let Some((name, script)) = wrapper {
        let path = format!("{VENV}/bin/{name}");
        command += &format!(" && {} && chmod 755 {path}", writing(&path, script));
    }
    let variables = Step::Env(variables.map(|(name, value)| (name.into(), value)).into());
    BuildPlan {
        base_image: image.into(),
        steps: vec![Step::system(), Step::Runtime, variables],
        registry: Some(registry),
    }
    .then(online(vec![command]))
}

/// A shell command that writes a file. It must fit on one line of a Dockerfile.
pub(crate) fn writing(path: &str, text: &str) -> String {
    format!("printf %s {} >{path}", shell_word(text))
}

/// The same for one of the runtime's scripts, which goes on the path as `name`.
pub(crate) fn writing_program(name: &str, script: &str) -> String {
    let path = format!("{VENV}/bin/{name}");
    format!("{} && chmod 755 {path}", writing(&path, &program(script)))
}

pub(crate) fn program(script: &str) -> String {
    format!("#!{IN_A_TASK} -IS\n{script}")
}

/// `install`, and then the spec's own command if it has one.
pub(crate) fn with_own_command(install: String, spec: &EnvironmentSpec) -> String {
    match &spec.install_command {
        Some(command) => format!("{install} && sh -ec {}", shell_word(command)),
        None => install,
    }
}

/// What goes before a command to run it in the project's folder below `top`, with its variables.
pub(crate) fn entering(top: &str, spec: &EnvironmentSpec) -> String {
    let folder =
        Some(&spec.project_dir).filter(|dir| *dir != ".").map(|dir| format!("{top}/{dir}"));
    let folder = folder.or((top != WORKSPACE).then(|| top.into()));
    folder.map_or(String::new(), |folder| format!("cd {} && ", shell_word(&folder)))
        + &exporting(spec)
}

/// What goes before a command to give it the spec's variables.
pub(crate) fn exporting(spec: &EnvironmentSpec) -> String {
    spec.test_env
        .iter()
        .map(|(name, value)| format!("export {name}={} && ", shell_word(value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::tree_of;

    #[test]
    fn a_long_file_is_written_whole_in_lines_that_docker_reads() {
        let text = "name = \"it's $(é)\"\n".repeat(9_000);
        let commands = write_skeleton(&tree_of(&[("a b/Cargo.lock", &text)]));
        assert!(online(commands.clone()).all(|step| step.instructions().len() < 65_000));
        let words = shlex::split(&commands.join(" && ")).unwrap();
        let written = words.windows(2).filter(|pair| pair[0] == "%s").map(|pair| pair[1].as_str());
        assert!(written.collect::<String>() == text);
    }
}
