//! The load itself: the workloads, and the single-threaded poll loop that drives them.

mod backlog;
mod driver;
mod end_to_end;
mod finder;
mod lanes;
mod ledger;
mod popper;
mod requests;
mod schedule;
mod sender;
mod verify;
mod workload;

pub use backlog::Backlog;
pub use driver::Driver;
pub use end_to_end::EndToEnd;
pub use finder::Finder;
pub use popper::Popper;
pub use schedule::Limit;
pub use sender::Sender;
pub use workload::Workload;
