//! Public modules whose items live in several layers. Nothing in this crate imports them.

mod profile;

/// What a project is built in: a layer of pinned dependencies, and its own install on top.
pub mod environment {
    pub use crate::builds::environment::{Environment, Origin, PINS_FILE, Resolution};
    pub use crate::builds::outage::is_outage;
    pub use crate::builds::spec::{EnvironmentSpec, is_feature, is_test_variable};
}

/// The new names that an instruction must state.
pub mod fairness {
    pub use crate::project::fairness::NewName;
}

/// A project's language, and all that differs by it.
pub mod language {
    pub use crate::compat::profile::LanguageProfile;
    pub use crate::project::syntax::Split;
    pub use crate::vocabulary::language::Language;
}

/// Which files of a project are source, which are tests and which are neither.
pub mod layout {
    pub use crate::change::roles::Divided;
    pub use crate::languages::python::pytest_settings::SETTINGS_FILES;
    pub use crate::project::layout::{Layout, Role, is_in_docs};
    pub use crate::project::projects::Projects;
}

/// Reading source with tree-sitter.
pub mod syntax {
    pub use crate::languages::behaviour_differs;
    pub use crate::project::syntax::{Grammar, Node, Source, children, walk};
}

/// Python projects.
pub mod python {
    pub use crate::compat::profile::Python;
    pub use crate::languages::python::interpreter;

    pub mod requirements {
        pub use crate::languages::python::requirement_text::{
            is_requirement, package_name, unbounded,
        };
        pub use crate::languages::python::requirements::Requirements;
    }

    pub mod settings {
        pub use crate::languages::python::ini::ini_section;
        pub use crate::languages::python::pytest_settings::{PytestSettings, SETTINGS_FILES};
    }

    pub mod version {
        pub use crate::builds::environment::NearestTag;
        pub use crate::languages::python::version::version_at;
    }
}

/// Cargo packages and workspaces.
pub mod rust {
    pub use crate::compat::profile::Rust;
}

/// Go modules.
pub mod go {
    pub use crate::compat::profile::Go;
}
