//! The subcommands that are clients of a broker.

pub mod cluster;
pub mod consume;
mod name_server;
pub mod send;
