//! Makes several brokers one group: links their shards, and decides which of them is the master.
//!
//! The [`Controller`] and each broker's [`Node`] are state machines that take the time and touch
//! nothing, so a simulation runs them as they are. `run` gives them sockets and consensus.

mod controller;
mod election;
mod group;
mod node;
mod run;
mod talk;

pub use controller::Controller;
pub use group::{Group, Member};
pub use node::{Elected, Node, Presence, Step};
pub use run::{Admin, Cluster, Identity, Mode, Voter, link_for_repair};
pub use talk::{Overview, Plea, Report, View};
