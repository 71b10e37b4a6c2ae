//! End-to-end tests: the real binaries, sandbox and tools, on repositories that the tests build.
//! One binary, because linking is the slowest part of building each.

mod authors;
mod demo;
mod docs;
mod exports;
mod faults;
mod fleet;
mod github;
mod harbor;
mod history;
mod profiles;
mod remote;
mod resume;
mod sandbox;
mod seams;
mod shortcuts;
mod simulation;
mod skips;
mod support;
