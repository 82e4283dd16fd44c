//! The subcommands that are clients of a broker.

pub mod consume;
mod name_server;
pub mod send;
