//! What the poll loop needs of a workload.

use std::net::TcpStream;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::schedule::{Clock, Schedule};
use crate::tally::Tally;

/// The state of the warm-up, or of the measurement.
pub struct Phase {
    pub clock: Clock,
    pub schedule: Schedule,
    pub tally: Tally,
    /// When the broker last acknowledged, refused or delivered anything awaited.
    pub progress_ns: u64,
}

pub trait Workload {
    /// The position of a socket here is its lane.
    fn sockets(&self) -> impl Iterator<Item = &TcpStream>;

    /// Writes every request that is due and has room.
    fn issue(&mut self, phase: &mut Phase) -> Result<()>;

    /// Reads from a lane once, handles the responses, and says whether to read again.
    fn serve(&mut self, lane: usize, phase: &mut Phase) -> Result<bool>;

    /// Whether a request could be issued if one fell due.
    fn has_room(&self) -> bool;

    /// What the broker still owes: a count, and what it counts.
    fn awaited(&self) -> Option<(u64, &'static str)>;

    /// How many messages the queues should have gained, for a workload that sends.
    fn expected_growth(&self) -> Option<RangeInclusive<u64>>;
}
