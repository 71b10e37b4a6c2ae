//! End-to-end tests: the real binaries, sandbox and tools, on repositories that the tests build.
//! One binary, because linking is the slowest part of building each.

mod audit;
mod authors;
mod chart;
mod commands;
mod demo;
mod docs;
mod eras;
mod exports;
mod faults;
mod fleet;
mod github;
mod go;
mod harbor;
mod health;
mod history;
mod image;
mod modal;
mod monitoring;
mod needs_docker;
mod profiles;
mod released;
mod report;
mod resume;
mod roles;
mod rust;
mod sandbox;
mod seams;
mod shortcuts;
mod simulation;
mod skips;
mod snapshot;
mod structure;
mod support;
mod wide;
