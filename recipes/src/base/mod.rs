//! Files and text. Nothing here knows of pull requests, languages or tasks.

pub mod credentials;
pub mod diff;
pub mod digest;
pub mod markdown;
mod pattern;
pub mod table;
pub mod text;
pub mod toml_file;
pub mod tree;
mod words;
pub mod yaml_file;
