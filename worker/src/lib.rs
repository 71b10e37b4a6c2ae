//! The stages and what they run on. Stage code sees only the seams, so the same code serves
//! `producer run` and a fleet.
//!
//! The crate is in layers, and each may use only those above it in this list:
//!
//! | module | holds |
//! |---|---|
//! | `model` | The clients of models |
//! | `sandbox` | Where a project's code runs |
//! | `cache` | What this machine keeps between campaigns |
//! | `grading` | Running a finished task: nop and oracle, an audit, someone's own fix |
//! | `destination` | A folder or a bucket of tasks, and its lists |
//! | `rollouts` | Agents' workspaces and rewards, for `producer serve` |
//! | `work` | What every stage can use, and what each leaves behind |
//! | `collector` | Writing a campaign to its destination |
//! | `stages` | The stages |
//! | `queue` | Taking work from the queue |
//! | `programs` | The command lines of `worker` and `collector` |

pub mod cache;
pub mod collector;
pub mod destination;
pub mod grading;
pub mod model;
pub mod programs;
pub mod queue;
pub mod rollouts;
pub mod sandbox;
mod stages;
pub mod work;
