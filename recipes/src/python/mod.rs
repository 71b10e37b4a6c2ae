//! Everything that is particular to Python projects tested with pytest.

pub mod environment;
pub mod fairness;
pub mod layout;
pub mod requirements;
pub mod settings;
pub mod syntax;
pub mod version;
