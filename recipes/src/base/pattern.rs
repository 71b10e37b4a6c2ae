//! Regular expressions that are built in.

/// Compiles one on its first use, and keeps it. Unlike `regex!`, it takes one that is made of parts.
#[macro_export]
macro_rules! pattern {
    ($text:expr) => {{
        static COMPILED: std::sync::OnceLock<regex::Regex> = std::sync::OnceLock::new();
        COMPILED.get_or_init(|| regex::Regex::new(&$text).expect("it is built in"))
    }};
}
