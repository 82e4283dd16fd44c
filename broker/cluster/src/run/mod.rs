//! The tasks that keep a broker in its group. They run on the control thread.

mod agent;
mod calls;
mod greeting;
mod links;
mod slave;
mod voter;

use std::io;
use std::time::Duration;

use ringmq_broker::Link;
use ringmq_engine::ShardId;
use ringmq_io::Socket;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};

use crate::node::Presence;
use agent::Agent;
pub use calls::Admin;
pub use greeting::Identity;
use greeting::Purpose;
use links::Shards;
pub use voter::Voter;

const HAND_OVER_PATIENCE: Duration = Duration::from_secs(2);
const WAITING_LINKS: usize = 64;

pub enum Mode {
    Master,
    Slave {
        broker_id: u64,
        /// Its replication port, once that is known.
        master: watch::Receiver<Option<String>>,
    },
    /// These controllers decide. The voter is one of them, if this broker is.
    Controlled(Vec<String>, Option<Voter>),
}

pub struct Cluster {
    leaving: mpsc::Sender<oneshot::Sender<()>>,
    voter: Option<Voter>,
}

impl Cluster {
    pub fn start<M: Send + 'static>(
        mode: Mode,
        own: Identity,
        link: Link<M>,
        listener: TcpListener,
        presence: watch::Sender<Presence>,
    ) -> Self {
        let ((meet, met), (leave, leaving)) = (mpsc::channel(WAITING_LINKS), mpsc::channel(1));
        let (shards, cores) = (Shards::new(link.clone(), own.clone()), link.cores().len());
        let (mut expected, mut own_voter) = (Purpose::Slave, None);
        match mode {
            Mode::Master => {}
            Mode::Slave { broker_id, master } => drop(tokio::spawn(slave::run(
                shards, broker_id, master, presence,
            ))),
            Mode::Controlled(controllers, voter) => {
                (expected, own_voter) = (Purpose::Standby(own.member.id), voter.clone());
                let own = own.clone();
                tokio::spawn(
                    Agent {
                        shards,
                        own,
                        cores,
                        controllers,
                        voter,
                        met,
                        leaving,
                        presence,
                    }
                    .run(),
                );
            }
        }
        tokio::spawn(links::accept(listener, link, own, expected, meet));
        Self {
            leaving: leave,
            voter: own_voter,
        }
    }

    /// Hands over what others can take: the group, and the lead among the controllers.
    pub async fn leave(&self) {
        let (stopper, may_stop) = oneshot::channel();
        if self.leaving.send(stopper).await.is_ok()
            && tokio::time::timeout(HAND_OVER_PATIENCE, may_stop)
                .await
                .is_err()
        {
            tracing::warn!("no other broker has taken over within {HAND_OVER_PATIENCE:?}");
        }
        if let Some(voter) = &self.voter {
            voter.shut_down().await;
        }
    }
}

/// A link to a shard of the running broker whose replication port is at `address`.
pub async fn link_for_repair(own: &Identity, address: &str, shard: ShardId) -> io::Result<Socket> {
    greeting::dial(own, address, shard, Purpose::Repair).await
}
