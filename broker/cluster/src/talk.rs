//! What brokers and operators tell controllers, and what they are told.

use ringmq_engine::Head;
use serde::{Deserialize, Serialize};

use crate::group::{Group, Member};

/// Every broker sends this to every controller, ten times a second.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub member: Member,
    /// That of the newest [`View`] that it has acted on. A wish is for that version only.
    pub version: u64,
    /// Each shard's, while all are open as standbys.
    pub heads: Option<Vec<Head>>,
    /// False if its disk has failed, hangs or has no room for the copy, or it is stopping.
    pub is_fit: bool,
    pub is_readable: bool,
    /// Whether frames or signs of life come from the master.
    pub hears_master: bool,
    pub wish: Option<Wish>,
}

/// What a master asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wish {
    InSync(Vec<Member>),
    /// To the broker with this address, or to any.
    HandOver(Option<String>),
}

/// What an operator asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Plea {
    HandOver(Option<String>),
    /// The broker with this address is to be the master, whatever it lacks.
    Force(String),
}

/// One controller's answer to a [`Report`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// Rises with each change of the group.
    pub version: u64,
    pub group: Option<Group>,
    pub is_from_leader: bool,
    pub is_master_up: bool,
    /// The addresses of all brokers that it has heard of, in order, and whether each serves reads.
    pub brokers: Vec<(String, bool)>,
    /// For the broker that is to be elected: where each shard gets what it lacks.
    pub sources: Vec<Option<Member>>,
    pub plea: Option<Plea>,
}

/// A group as one controller sees it, for operators.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub name: String,
    pub view: View,
    /// From the brokers that are up.
    pub reports: Vec<Report>,
}
