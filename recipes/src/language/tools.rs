//! Where a language's compiler or interpreter comes from, and what steers it.

use crate::builds::plan::Registry;
use crate::builds::steps;

/// These would change which programs or which tests run, in any language.
const RESERVED_VARIABLES: [&str; 8] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "LD_PRELOAD",
    "VERIFIER_JOB",
    "VERIFIER_RECORDS",
    "VERIFIER_LATER",
    "VERIFIER_CORES",
];

/// A language's official images.
pub struct Images {
    pub repository: &'static str,
    /// One of them, for messages.
    pub example: &'static str,
    /// The one that a bare version stands for as a `base_image`, if it can be no other language's.
    pub(crate) for_version: fn(&str) -> Option<String>,
    /// Whether that of this version, whose tag names no Debian, is on one before bookworm.
    pub(crate) is_before_bookworm: fn(&[u32]) -> bool,
    /// The conda-forge package that stands in for them in the `local` sandbox.
    pub conda_package: &'static str,
    /// How many numbers name a line of its releases, as two do in `3.12`.
    pub version_parts: usize,
    /// Whether it refuses a project that asks for a later patch release than its own.
    pub is_patch_binding: bool,
    /// Whether each install compiles the project's C anew, and so gains from a cache of objects.
    pub compiles_on_install: bool,
    pub reuse: Option<&'static Reuse>,
}

/// How a layer can take compiled dependencies from the earlier layers of its repository. The program
/// looks for them in the folder that `REUSE_FROM` names, and leaves its own in that of `REUSE_TO`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Reuse {
    /// What a layer's command has in it if it compiles dependencies.
    pub sign: &'static str,
    /// For the runtime.
    pub script: &'static str,
    /// The words before that command's shell, with `$REUSE` for the program.
    pub prefix: &'static str,
}

impl Reuse {
    pub fn program(&self) -> String {
        steps::program(self.script)
    }
}

pub struct Tools {
    /// The language's name in a sentence.
    pub title: &'static str,
    /// A language that has none starts from the runtime's image, and its layer brings its tools.
    pub images: Option<Images>,
    pub registry: &'static Registry,
    /// Variables that would change which programs or which tests run, and not what the tests find.
    pub(crate) reserved_variables: &'static [&'static str],
    /// Parts of the names of variables that a user may set, but not a model.
    pub(crate) steering_variables: &'static [&'static str],
    /// Whether a file is a copy of a library inside another package. The base image brings some, so an
    /// install can only cover them, and they stay in a layer that the learner cannot read.
    pub is_vendored: fn(&str) -> bool,
    /// A shell command that prints the folder of its standard library's source, if images have that.
    pub(crate) standard_library: Option<&'static str>,
    pub later_clock: LaterClock,
}

impl Tools {
    /// Whether a project's tests may be given this variable.
    pub(crate) fn allows_variable(&self, name: &str) -> bool {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !RESERVED_VARIABLES.iter().chain(self.reserved_variables).any(|own| *own == name)
    }
}

/// How an audit runs the verifier as if it were more than a year later.
pub struct LaterClock {
    /// A shell command that fails unless the clock can be moved.
    pub prepare: &'static str,
    /// Its standard input.
    pub input: &'static str,
    /// What goes before the verifier's command.
    pub wrapper: &'static str,
}

impl LaterClock {
    /// For programs that ask libc for the time.
    pub(crate) const PRELOADED: Self = Self {
        prepare: r#"cc -shared -fPIC -o /tmp/later.so -x c - -ldl && [ "$(LD_PRELOAD=/tmp/later.so date +%Y)" -gt "$(date +%Y)" ]"#,
        input: include_str!("../../assets/observer/elsewhere.c"),
        wrapper: "env LD_PRELOAD=/tmp/later.so",
    };
}
