//! The replicated data, and the one command that changes it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A value and the number of swaps that led to it. Version 0 stands for an absent register.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Register {
    pub version: u64,
    pub value: String,
}

pub type Registers = BTreeMap<String, Register>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swap {
    pub key: String,
    pub expected: u64,
    pub value: String,
}

impl Swap {
    /// Returns whether the version was the expected one.
    pub fn apply(self, registers: &mut Registers) -> bool {
        let version = registers.get(&self.key).map_or(0, |found| found.version);
        if version != self.expected {
            return false;
        }
        let register = Register {
            version: version.saturating_add(1),
            value: self.value,
        };
        registers.insert(self.key, register);
        true
    }
}

impl fmt::Display for Swap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "swap {} at version {}", self.key, self.expected)
    }
}
