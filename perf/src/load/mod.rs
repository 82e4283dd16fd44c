//! The load itself: three workloads, and the single-threaded poll loop that drives them.

mod backlog;
mod driver;
mod end_to_end;
mod lanes;
mod ledger;
mod requests;
mod schedule;
mod sender;
mod verify;
mod workload;

pub use backlog::Backlog;
pub use driver::Driver;
pub use end_to_end::EndToEnd;
pub use schedule::Limit;
pub use sender::Sender;
pub use workload::Workload;
