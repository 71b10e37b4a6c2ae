//! A folder or a bucket of tasks, with the lists that describe them. It may outlive every campaign
//! that wrote to it, so it alone says what has been settled.

mod bucket;
mod folder;
mod lines;
mod list;
mod listing;
mod lists;
mod parquet_file;
mod root;
mod store;
mod tables;

pub(crate) use lines::FAILURE;
pub use lines::{NoTask, Rejection};
pub use list::List;
pub use listing::{Listing, Slot};
pub(crate) use lists::{Drafted, Lists};
pub use root::{
    AUDITS, Destination, FAILURES, MANIFEST, REJECTED, SET_ASIDE, SKIPS, SWE_BENCH, audit_file,
};
pub use store::Condition;
pub use tables::Tables;
