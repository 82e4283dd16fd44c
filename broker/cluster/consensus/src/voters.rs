//! Who votes, and under which id.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::StartError;

/// A voter's id is its place in the sorted list, so the order in the settings does not matter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Voters {
    pub sorted: Vec<String>,
    pub own: u64,
}

impl Voters {
    pub fn new(mut list: Vec<String>, own: &str) -> Result<Self, StartError> {
        let bad = |reason| Err(StartError::Voters(reason));
        list.sort();
        if let Some(address) = list.iter().find(|address| !is_host_and_port(address)) {
            return bad(format!("`{address}` is not host:port"));
        }
        if let Some(pair) = list.windows(2).find(|pair| pair[0] == pair[1]) {
            return bad(format!("{} is listed twice", pair[0]));
        }
        match list.iter().position(|address| address == own) {
            Some(own) => Ok(Self {
                sorted: list,
                own: own as u64,
            }),
            None => bad(format!("{own} is not one of [{}]", list.join(";"))),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> + use<> {
        0..self.sorted.len() as u64
    }

    pub fn others(&self) -> impl Iterator<Item = u64> {
        self.ids().filter(|id| *id != self.own)
    }

    pub fn address(&self, id: u64) -> &str {
        self.sorted.get(id as usize).map_or("unknown", |it| it)
    }
}

impl fmt::Display for Voters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = self.sorted.join(";");
        write!(f, "voter {} of [{list}]", self.address(self.own))
    }
}

fn is_host_and_port(address: &str) -> bool {
    address
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
}
