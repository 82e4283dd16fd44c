//! Keeps a slave that was made one by hand linked to its master.

use std::time::Duration;

use ringmq_engine::{ReplicaId, Role};
use tokio::sync::watch;

use super::greeting::Purpose;
use super::links::Shards;
use crate::group::Member;
use crate::node::following::{self, Orders};
use crate::node::{Presence, all_in};

const TICK: Duration = Duration::from_millis(100);

pub(super) async fn run<M: Send + 'static>(
    mut shards: Shards<M>,
    broker_id: u64,
    master_address: watch::Receiver<Option<String>>,
    presence: watch::Sender<Presence>,
) -> Option<()> {
    let mut was_copying = false;
    loop {
        let (conditions, mut orders) = (shards.look().await?, Orders::new());
        let master = master_address
            .borrow()
            .clone()
            .map(|replication_address| Member {
                address: String::new(),
                replication_address,
                id: ReplicaId::default(),
            });
        following::give_role(Role::Slave, &conditions, &mut orders);
        let dials = following::follow_one(master.as_ref(), &conditions, &mut orders);
        shards.order(orders).await?;
        shards.dial(dials, |_| Purpose::Slave);

        let standings = all_in(Role::Slave, &conditions);
        let is_copying = standings
            .as_ref()
            .is_some_and(|all| all[0].source.is_streaming);
        if let Some(master) = master.filter(|_| is_copying && !was_copying) {
            tracing::info!("copying the log from {:?}", master.replication_address);
        }
        was_copying = is_copying;
        let broker_id = standings
            .is_some_and(|all| following::can_serve(&all))
            .then_some(broker_id);
        presence
            .send_if_modified(|old| std::mem::replace(&mut old.broker_id, broker_id) != broker_id);
        tokio::time::sleep(TICK).await;
    }
}
