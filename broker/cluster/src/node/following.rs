//! What a broker that copies logs has to tell its shards, in either mode.

use ringmq_broker::{Condition, Order};
use ringmq_engine::{Head, Role, ShardId, Standing};

use crate::group::Member;

/// The shards that need a link, and to whom.
pub(crate) type Dials = Vec<(ShardId, Member)>;

pub(crate) type Orders = Vec<(ShardId, Order)>;

fn numbered(shards: &[Condition]) -> impl Iterator<Item = (ShardId, &Condition)> {
    (0..=u8::MAX).map(ShardId).zip(shards)
}

pub(crate) fn give_role(role: Role, shards: &[Condition], orders: &mut Orders) {
    for (id, shard) in numbered(shards) {
        match shard {
            Condition::Opening { .. } => {}
            Condition::Open(standing) if standing.role == role => {}
            Condition::Open(_) => {
                // One that has failed keeps its role, and must serve no more.
                let (replicas, is_open) = (Vec::new(), false);
                orders.extend([
                    (id, Order::Require { replicas, is_open }),
                    (id, Order::Become(role)),
                ]);
            }
            Condition::Unused => orders.push((id, Order::Become(role))),
        }
    }
}

/// The other shards follow only while shard 0 does. It has the catalog, so it is the one that is
/// refused if the stores have nothing to do with each other.
pub(crate) fn follow_one(
    master: Option<&Member>,
    shards: &[Condition],
    orders: &mut Orders,
) -> Dials {
    let count = match (&shards[0], master) {
        (Condition::Open(Standing { source, .. }), Some(master))
            if source.is_streaming && source.id == Some(master.id) =>
        {
            source.shards
        }
        _ => 1,
    };
    let mut dials = follow(count, |_| master, shards, orders);
    dials.retain(|(shard, _)| usize::from(shard.0) < count);
    dials
}

pub(crate) fn follow<'a>(
    count: usize,
    source_of: impl Fn(usize) -> Option<&'a Member>,
    shards: &[Condition],
    orders: &mut Orders,
) -> Dials {
    if count > shards.len() {
        orders.push((ShardId(0), Order::AddShards(count)));
    }
    let mut dials = Dials::new();
    for (id, shard) in numbered(shards) {
        let wanted = source_of(id.0.into());
        if let Condition::Open(Standing {
            role,
            source,
            has_failed: false,
            ..
        }) = shard
            && role.is_copy()
            && source.id != wanted.map(|member| member.id)
        {
            orders.extend(source.id.map(|_| (id, Order::Unfollow)));
            dials.extend(wanted.map(|member| (id, member.clone())));
        }
    }
    dials
}

/// Whether consumers may be sent here.
pub(crate) fn can_serve(shards: &[&Standing]) -> bool {
    shards
        .iter()
        .all(|shard| shard.is_readable && !shard.source.has_refused)
        && shards[0].head != Head::default()
        && shards[0].source.shards <= shards.len()
}
