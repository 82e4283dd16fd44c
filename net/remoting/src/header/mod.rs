//! The request headers that are worth decoding in one pass. Read others through
//! [`Fields`](crate::Fields).

mod pull;
mod send;

pub use pull::PullHeader;
pub use send::SendHeader;
