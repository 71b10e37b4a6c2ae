//! A folder or a bucket of tasks, with the lists that describe them. It may outlive every campaign
//! that wrote to it, so it alone says what has been settled.

mod adoption;
mod bucket;
mod drafts;
mod folder;
mod lines;
mod list;
mod listing;
mod lists;
mod parquet_file;
mod receipts;
mod root;
mod scores;
mod splits;
mod store;
mod tables;
mod tasks;
mod withdrawal;

pub use drafts::CARD;
pub(crate) use drafts::{Drafted, Lists};
pub(crate) use lines::FAILURE;
pub use lines::{NoTask, Rejection};
pub use list::List;
pub use listing::{Listing, Slot};
pub use root::{
    AUDITS, BUILD, DATASET, DROPPED, Destination, FAILURES, HELD, MANIFEST, REJECTED, SKIPS,
    SWE_BENCH, audit_file,
};
pub use scores::export_of;
pub use store::{Condition, SET_ASIDE, places_aside};
pub use tables::Tables;
pub use tasks::Occupant;
