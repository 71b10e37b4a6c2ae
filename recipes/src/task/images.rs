//! A task's images: the base that its Dockerfiles start from, and the built ones that it may name.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::repository::with_repository;
use crate::base::tree::{File, FileTree};
use crate::builds::plan::Step;
use crate::builds::runtime;

const DOCKERFILES: [&str; 2] = ["environment/Dockerfile", "tests/Dockerfile"];

/// The names under which a registry holds a task's two images.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    pub environment: String,
    pub verifier: String,
}

impl Images {
    /// `None` unless `task.toml` names both.
    pub fn named_by(task: &FileTree) -> Option<Self> {
        let config = config_of(task)?;
        let image = |table: &Value| Some(table.get("docker_image")?.as_str()?.to_owned());
        Some(Self {
            environment: image(config.get("environment")?)?,
            verifier: image(config.get("verifier")?.get("environment")?)?,
        })
    }

    /// The task with these in its `task.toml`. `None` if that lacks either environment.
    pub fn named_in(&self, task: &FileTree) -> Option<FileTree> {
        let mut config = config_of(task)?;
        // Release 0.2 named the images' own user, which `verifiers` refuses.
        config
            .get_mut("verifier")?
            .as_table_mut()?
            .retain(|key, user| key != "user" || user.as_str() != Some("root"));
        let name = |table: &mut Value, image: &str| {
            table.as_table_mut().map(|table| table.insert("docker_image".into(), image.into()))
        };
        name(config.get_mut("environment")?, &self.environment)?;
        name(config.get_mut("verifier")?.get_mut("environment")?, &self.verifier)?;
        let mut task = task.clone();
        task.insert("task.toml", File::regular(config.to_string()));
        Some(task)
    }
}

/// A build context whose image is `image` itself.
pub fn context_of(image: &str) -> FileTree {
    let image = image.replace(char::is_whitespace, "");
    FileTree::from_iter([("Dockerfile", File::regular(format!("FROM {image}\n")))])
}

pub fn base_image(task: &FileTree) -> Option<String> {
    let dockerfile = task.text(DOCKERFILES[0])?;
    dockerfile.lines().find_map(|line| line.strip_prefix("FROM ")).map(|image| image.trim().into())
}

/// What each `FROM` line of a Dockerfile names.
pub fn sources_of(dockerfile: &str) -> Vec<&str> {
    let source = |line| {
        let mut words = str::split_whitespace(line);
        words.next().filter(|first| first.eq_ignore_ascii_case("FROM"))?;
        words.find(|word| !word.starts_with("--"))
    };
    dockerfile.lines().filter_map(source).collect()
}

/// The task with `pinned` in place of `base` in its Dockerfiles.
pub fn with_base_image(task: &FileTree, base: &str, pinned: &str) -> FileTree {
    let mut edited = task.clone();
    for (path, text) in DOCKERFILES.iter().filter_map(|path| Some((*path, task.text(path)?))) {
        let text = text.replacen(&format!("FROM {base}\n"), &format!("FROM {pinned}\n"), 1);
        edited.insert(path, File::regular(text));
    }
    edited
}

/// The task with all that the tools which take prebuilt images expect of them.
pub fn for_prebuilding(task: &FileTree) -> FileTree {
    let mut edited = with_repository(task);
    let (name, value) = runtime::INSTALLER_CACHE_ON;
    let steps =
        [Step::Alias, Step::Env(vec![(name.into(), value.into())])].map(|step| step.instructions());
    // The verifier's variables stay as they were verified.
    for (path, steps) in DOCKERFILES.into_iter().zip([&steps[..], &steps[..1]]) {
        let text =
            edited.text(path).map(|text| format!("{}\n{}\n", text.trim_end(), steps.join("\n")));
        edited.set(path, text.map(File::regular).as_ref());
    }
    edited
}

fn config_of(task: &FileTree) -> Option<Table> {
    task.text("task.toml")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_gives_back_the_images_and_the_base_that_it_was_given() {
        let config = "artifacts = []\n[environment]\ncpus = 1\n[verifier.environment]\ncpus = 2\n";
        let files = DOCKERFILES.map(|path| (path, "FROM a:1\nRUN echo FROM a:1\n"));
        let files = files.into_iter().chain([("task.toml", config)]);
        let task = FileTree::from_iter(files.map(|(path, text)| (path, File::regular(text))));
        assert_eq!(Images::named_by(&task), None);
        let images = Images { environment: "r/e@sha256:1".into(), verifier: "r/v@sha256:2".into() };
        assert_eq!(Images::named_by(&images.named_in(&task).unwrap()), Some(images));

        let stages = "from --platform=x r/a AS b\nRUN echo FROM c\n FROM d";
        assert_eq!(sources_of(stages), ["r/a", "d"]);

        let pinned = with_base_image(&task, "a:1", "a:1@sha256:3");
        assert_eq!(base_image(&pinned).unwrap(), "a:1@sha256:3");
        assert_eq!(pinned.text(DOCKERFILES[1]).unwrap(), "FROM a:1@sha256:3\nRUN echo FROM a:1\n");
    }
}
