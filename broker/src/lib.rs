//! What messages mean: topics, groups, offsets, leases and waiting pulls, and the loop that each core runs.
//!
//! A [`FrontEnd`] turns a protocol into [`Request`]s. Each goes to the shard that holds its queue,
//! on this core or by mail on another, and gets one [`Reply`]. The control thread asks the same
//! way, through a [`Link`].

mod catalog;
mod core_loop;
mod describe;
mod filter;
mod leases;
mod link;
mod offsets;
mod post;
mod request;
mod retention;
mod seat;
mod setup;
mod shard;

pub use catalog::{
    Catalog, Group, GroupSettings, MAX_QUEUES, Queue, Topic, TopicId, TopicSettings,
};
pub use core_loop::{Context, Core, FRONT_END, FrontEnd};
pub use describe::describe_entry;
pub use filter::Filter;
pub use link::{Bell, Link};
pub use post::Post;
pub use request::{
    Borrow, Borrowed, CallId, Change, Condition, Extension, GroupOffset, Listing, Loan, Order,
    Progress, Pull, PullStatus, Pulled, Query, Refusal, Reply, Request, Rivals, ShardReport,
    Volume,
};
pub use retention::CleaningHours;
pub use setup::Setup;
