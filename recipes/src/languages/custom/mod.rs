//! Any other project, by the command that its profile gives for its tests.

mod checks;
mod environment;
mod fairness;
mod layout;
mod runner;
mod syntax;

use crate::builds::tool;
use crate::language::Declaration;
use crate::language::outlook::Outlook;
use crate::language::rewriting::Rewriting;
use crate::language::tools::{LaterClock, Tools};
use crate::pattern;

pub static DECLARATION: Declaration = Declaration {
    outlook: Outlook { contrasts: 0.5, core_seconds: 120.0 },
    layout: layout::LAYOUT,
    fairness: &fairness::NewWords,
    checks: &checks::CHECKS,
    rewriting: &Rewriting { comment, helper: |_| None, moved: |_, _| None, borrowing: |_| None },
    toolchain: environment::TOOLCHAIN,
    tools: &Tools {
        title: "another language",
        images: None,
        registry: &tool::REGISTRY,
        reserved_variables: &[],
        steering_variables: &["RUBY", "PERL", "PHP", "BASH_ENV", "MAKE"],
        is_vendored: |_| false,
        standard_library: None,
        later_clock: LaterClock::PRELOADED,
    },
};

fn comment(path: &str) -> &'static str {
    match path.rsplit('.').next().unwrap_or("") {
        "lua" | "hs" => "-- {}",
        "erl" => "% {}",
        "clj" => "; {}",
        ending if pattern!(r"^(rb|p[lm]|t|(ba)?sh|bats|exs?|R|nim|jl|tcl)$").is_match(ending) => {
            "# {}"
        }
        "c" | "h" => "/* {} */",
        _ => "// {}",
    }
}
