//! A replicated map of compare-and-swap registers, on `openraft` and `redb`.
//!
//! The voters' port also carries the application's own calls: see [`Consensus::serve`] and
//! [`Caller`]. Peers are not authenticated.
//!
//! `openraft` logs every failed message to a peer that is down, so filter it with `openraft=off`.
//! This crate itself logs leader changes, refused peers and fatal errors.

mod admission;
mod consensus;
mod error;
mod guard;
mod leadership;
mod net;
mod registers;
mod settings;
mod store;
mod types;
mod voters;

pub use consensus::{Consensus, Options};
pub use error::{StartError, SwapError};
pub use net::Caller;
pub use registers::{Register, Registers};

type Raft = openraft::Raft<types::Types, store::Machine>;
