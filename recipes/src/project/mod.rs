//! Reading a project's files. Each job has a trait that a language implements, and the code that
//! all languages share.

pub mod compiled;
pub mod fairness;
pub mod layout;
pub mod mentions;
pub mod projects;
pub mod syntax;
