//! Real voters over loopback.

mod amnesia;
mod harness;
mod port;
mod start;
mod swaps;
