//! The first frame of a connection.

use serde::{Deserialize, Serialize};

use crate::voters::Voters;

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    version: u32,
    /// Absent for the application's callers.
    pub peer: Option<PeerHello>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PeerHello {
    from: Voters,
    /// Checked so that two addresses that reach one node do not give it two votes.
    to: u64,
}

/// The answer to a hello: why it is refused, if it is.
pub(super) type Verdict = Result<(), String>;

impl Hello {
    pub fn of_application() -> Self {
        Self {
            version: VERSION,
            peer: None,
        }
    }

    pub fn of_peer(from: Voters, to: u64) -> Self {
        Self {
            version: VERSION,
            peer: Some(PeerHello { from, to }),
        }
    }

    pub fn check(&self, own: &Voters) -> Verdict {
        if self.version != VERSION {
            return Err(format!(
                "protocol version {} is not {VERSION}",
                self.version
            ));
        }
        match &self.peer {
            Some(PeerHello { from, .. }) if from.sorted != own.sorted => {
                Err(format!("the lists of voters differ: {from} called {own}"))
            }
            Some(PeerHello { from, to }) if *to != own.own => Err(format!(
                "a call for {} from {from} reached {own}",
                from.address(*to)
            )),
            _ => Ok(()),
        }
    }
}
