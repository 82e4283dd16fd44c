//! The voters' port: a hello and its verdict, then requests and replies in turn, each one frame.

mod caller;
mod complaints;
mod frames;
mod hello;
mod messages;
mod peer;
mod responder;
mod server;

pub use caller::Caller;
pub(crate) use peer::Peers;
pub(crate) use responder::standing_of;
pub(crate) use server::Server;
