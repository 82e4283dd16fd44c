//! Makes and accepts replication connections, and gives them to their shards.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ringmq_broker::{Condition, Link, Order};
use ringmq_engine::ShardId;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::greeting::{self, Identity, Purpose};
use crate::group::Member;
use crate::node::following::{Dials, Orders};

const REPEAT_WARNING_AFTER: Duration = Duration::from_mins(1);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Links are tried many times a second, and fail the same way each time.
#[derive(Clone, Default)]
struct Warnings(Arc<Mutex<BTreeMap<String, Instant>>>);

impl Warnings {
    fn warn(&self, text: String) {
        const MAX_KINDS: usize = 64;
        let (mut given, now) = (
            self.0.lock().expect("a panic ends the process"),
            Instant::now(),
        );
        given.retain(|_, at| now < *at + REPEAT_WARNING_AFTER);
        if given.len() < MAX_KINDS && !given.contains_key(&text) {
            tracing::warn!("{text}");
            given.insert(text, now);
        }
    }
}

/// Tells `met` of each replica.
pub(super) async fn accept<M: Send + 'static>(
    listener: TcpListener,
    link: Link<M>,
    own: Identity,
    expected: Purpose,
    met: mpsc::Sender<Member>,
) {
    let warnings = Warnings::default();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let (link, own, met, warnings) = (link.clone(), own.clone(), met.clone(), warnings.clone());
        tokio::spawn(async move {
            match greeting::answer(stream, &own, expected, link.shards().count()).await {
                Ok((greeting, socket)) => {
                    let order = Order::ShipTo(greeting.from.id, socket);
                    if let Purpose::Standby(_) = greeting.purpose {
                        let _ = met.send(greeting.from).await;
                    }
                    let _ = link.steer(greeting.shard, order).await;
                }
                Err(error) => {
                    warnings.warn(format!("no replication link for {}: {error}", peer.ip()))
                }
            }
        });
    }
}

/// The control thread's hold on the shards of a broker that may copy others.
pub(super) struct Shards<M> {
    link: Link<M>,
    own: Identity,
    dialling: BTreeMap<ShardId, (Member, JoinHandle<()>)>,
    warnings: Warnings,
}

impl<M: Send + 'static> Shards<M> {
    pub fn new(link: Link<M>, own: Identity) -> Self {
        Self {
            link,
            own,
            dialling: BTreeMap::new(),
            warnings: Warnings::default(),
        }
    }

    /// `None` once the cores have stopped.
    pub async fn look(&mut self) -> Option<Vec<Condition>> {
        // A link that was made before now will show.
        self.dialling.retain(|_, (_, task)| !task.is_finished());
        self.order(
            self.link
                .shards()
                .map(|shard| (shard, Order::Nothing))
                .collect(),
        )
        .await
    }

    pub async fn order(&self, orders: Orders) -> Option<Vec<Condition>> {
        let mut conditions = Vec::new();
        for answer in Vec::from_iter(
            orders
                .into_iter()
                .map(|(shard, order)| self.link.steer(shard, order)),
        ) {
            conditions.push(answer.await.ok()?);
        }
        Some(conditions)
    }

    pub fn dial(&mut self, dials: Dials, purpose: impl Fn(&Member) -> Purpose) {
        for (shard, source) in dials {
            match self.dialling.get(&shard) {
                Some((same, _)) if *same == source => continue,
                Some((_, other)) => other.abort(),
                None => {}
            }
            let (link, own, warnings) =
                (self.link.clone(), self.own.clone(), self.warnings.clone());
            let (id, address, purpose) = (
                source.id,
                source.replication_address.clone(),
                purpose(&source),
            );
            let task = tokio::spawn(async move {
                match greeting::dial(&own, &address, shard, purpose).await {
                    Ok(socket) => drop(link.steer(shard, Order::Follow(id, socket)).await),
                    Err(error) => warnings.warn(format!(
                        "cannot copy the log from {address:?}, and will keep trying: {error}"
                    )),
                }
            });
            self.dialling.insert(shard, (source, task));
        }
    }
}
