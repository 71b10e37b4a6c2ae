//! Cutting examples from a fix's tests, and running them on both sides.

mod cutting;
mod definitions;
mod findings;
mod lab;
mod likeness;
mod outline;
mod page;
mod parts;
mod steps;
mod subjects;
#[cfg(test)]
mod tests;
mod twins;
mod varying;

pub use lab::ExampleTrial;
use lab::Specimen;
pub use subjects::Study;

#[derive(Clone, Debug)]
struct Example {
    specimen: Specimen,
    old: Old,
    is_shown: bool,
}

/// What the old source does with an example.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Old {
    Fails(String),
    /// Its test does not compile or import.
    DoesNotRun,
    Hangs,
    /// It fails at an earlier check, which it cannot do without.
    NotReached,
    Passes,
}
