//! How a broker stands in its group, for name servers and metrics.

use std::collections::BTreeMap;

use ringmq_engine::{Epoch, Role};

use crate::group::Member;
use crate::talk::View;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Presence {
    /// `None` while it is neither the master nor a slave that can be read. The master has 0.
    pub broker_id: Option<u64>,
    /// `None` where roles are set by hand.
    pub elected: Option<Elected>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Elected {
    pub epoch: Epoch,
    /// Where clients should go, by broker id.
    pub addresses: BTreeMap<u64, String>,
    /// Whether the controllers may have decided more than it has heard.
    pub is_cut_off: bool,
    pub takes_writes: bool,
    /// Whether it has had all acknowledged writes, at some time since its start.
    pub has_caught_up: bool,
    pub in_sync_members: usize,
    pub is_in_sync: bool,
}

/// What a broker sees for itself.
pub(super) struct Facts {
    pub has_master: bool,
    pub has_caught_up: bool,
    pub takes_writes: bool,
    pub is_readable: bool,
    pub is_cut_off: bool,
}

impl Presence {
    pub fn at_start(role: Role) -> Self {
        Self {
            broker_id: (!role.is_copy()).then_some(0),
            elected: role.may_lose_tail().then(Elected::default),
        }
    }

    pub(super) fn in_group(own: &Member, view: &View, facts: Facts) -> Self {
        let Facts {
            has_caught_up,
            has_master,
            takes_writes,
            is_readable,
            is_cut_off,
        } = facts;
        let group = view.group.as_ref();
        let master = group.map(|group| &group.master).filter(|_| has_master);
        let slaves = (1..).zip(&view.brokers).filter(|(_, (address, serves))| {
            let serves = if *address == own.address {
                is_readable
            } else {
                *serves
            };
            serves && master.is_none_or(|master| master.address != *address)
        });
        let mut addresses =
            BTreeMap::from_iter(slaves.map(|(id, (address, _))| (id, address.clone())));
        addresses.extend(master.map(|master| (0, master.address.clone())));
        let own_id = addresses
            .iter()
            .find(|(_, address)| **address == own.address);
        Self {
            broker_id: own_id
                .map(|(&id, _)| id)
                .filter(|&id| is_readable && (id > 0 || master == Some(own))),
            elected: Some(Elected {
                epoch: group.map(|group| group.epoch).unwrap_or_default(),
                addresses,
                has_caught_up,
                is_cut_off,
                takes_writes,
                in_sync_members: group.map_or(0, |group| group.in_sync.len()),
                is_in_sync: group.is_some_and(|group| group.in_sync.contains(own)),
            }),
        }
    }
}
