//! End-to-end tests: the real binaries, sandbox and tools, on repositories that the tests build.
//! One binary, because linking is the slowest part of building each.

mod authors;
mod demo;
mod docs;
mod history;
mod profiles;
mod resume;
mod sandbox;
mod shortcuts;
mod skips;
mod support;
