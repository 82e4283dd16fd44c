//! Which messages have been acknowledged and which have arrived, at two bits a message.
//!
//! Either may come first. A message is complete once both have.

use anyhow::{Result, ensure};

const ACKNOWLEDGED: u8 = 1;
const ARRIVED: u8 = 2;

#[derive(Default)]
pub struct Ledger {
    marks: Vec<u8>,
    missing: u64,
}

impl Ledger {
    /// Says whether the message is now complete.
    pub fn acknowledge(&mut self, sequence: u64) -> bool {
        let arrived = self.mark(sequence, ACKNOWLEDGED) & ARRIVED != 0;
        self.missing += u64::from(!arrived);
        arrived
    }

    /// Says whether the message is now complete.
    pub fn arrive(&mut self, sequence: u64) -> Result<bool> {
        let before = self.mark(sequence, ARRIVED);
        ensure!(before & ARRIVED == 0, "message {sequence} arrived twice");
        let acknowledged = before & ACKNOWLEDGED != 0;
        self.missing -= u64::from(acknowledged);
        Ok(acknowledged)
    }

    /// How many were acknowledged and have not arrived.
    pub fn missing(&self) -> u64 {
        self.missing
    }

    /// Sets a mark, and gives the message's marks from before.
    fn mark(&mut self, sequence: u64, mark: u8) -> u8 {
        let (index, shift) = ((sequence / 4) as usize, sequence % 4 * 2);
        if index >= self.marks.len() {
            self.marks.resize(index + 4096, 0);
        }
        let before = self.marks[index] >> shift & (ACKNOWLEDGED | ARRIVED);
        self.marks[index] |= mark << shift;
        before
    }
}
