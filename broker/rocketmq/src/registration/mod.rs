//! The broker's dealings with name servers. Each has a task of its own, so that a dead one delays
//! no other.

mod master;
mod registrant;

use std::sync::Arc;
use std::time::Duration;

use ringmq_remoting::body::{Body, TopicRoute};
use ringmq_remoting::client::ClientError;
use ringmq_remoting::code::{request, response};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use crate::caller::{CallError, Caller};
use crate::failure::Failure;
use crate::local::LocalBroker;
use crate::namesrv::NameServer;
pub use registrant::Pace;
use registrant::{Orders, Progress, Registrant};

/// How long a request that creates a topic, a start or a stop waits for name servers.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Registration {
    local: LocalBroker,
    built_in: Option<Arc<NameServer>>,
    remotes: Vec<Remote>,
    orders: watch::Sender<Orders>,
    master_ha_address: watch::Receiver<Option<String>>,
}

struct Remote {
    progress: watch::Sender<Progress>,
    /// Routes are not asked for on the connection that the registration lives by.
    for_routes: Mutex<Caller>,
}

impl Registration {
    /// Starts to register with each of `name_servers`. The `built_in` one needs no registration.
    pub fn start(
        local: LocalBroker,
        built_in: Option<Arc<NameServer>>,
        name_servers: &[String],
        pace: Pace,
    ) -> Arc<Self> {
        let orders = watch::Sender::new(Orders::default());
        let start = |address: &String| {
            let progress = watch::Sender::new(Some(0));
            let registrant = Registrant::new(address, local.clone(), pace);
            tokio::spawn(registrant.run(orders.subscribe(), progress.clone()));
            Remote {
                progress,
                for_routes: Caller::new(address).into(),
            }
        };
        Arc::new(Self {
            remotes: name_servers.iter().map(start).collect(),
            master_ha_address: master::watch(&local, built_in.clone(), name_servers),
            local,
            built_in,
            orders,
        })
    }

    /// Where the group's master was last known to serve its log. It is looked up, whether or not
    /// this broker is serving, while this is a slave that no controller directs.
    pub fn master_ha_address(&self) -> watch::Receiver<Option<String>> {
        self.master_ha_address.clone()
    }

    /// Waits, for half a second at most, until the name servers know of every change so far.
    pub async fn settle(&self) {
        let mut round = 0;
        self.orders.send_modify(|orders| {
            orders.round += 1;
            round = orders.round;
        });
        let deadline = Instant::now() + PATIENCE;
        for Remote { progress, .. } in &self.remotes {
            let mut news = progress.subscribe();
            let caught_up = news.wait_for(|done| done.is_none_or(|done| done >= round));
            if timeout_at(deadline, caught_up).await.is_err() {
                // Nobody else waits for it until it has caught up.
                progress.send_replace(None);
            }
        }
    }

    /// Unregisters for good, as quickly as [`settle`](Self::settle).
    pub async fn leave(&self) {
        self.orders.send_modify(|orders| orders.must_leave = true);
        self.settle().await;
    }

    pub(crate) fn built_in(&self) -> Option<&NameServer> {
        self.built_in.as_deref()
    }

    pub(crate) fn local(&self) -> &LocalBroker {
        &self.local
    }

    /// The topic's route over all groups, which is empty if it has none.
    pub(crate) async fn route(&self, topic: &str) -> Result<TopicRoute, Failure> {
        let is_healthy = |remote: &&Remote| remote.progress.borrow().is_some();
        let mut trouble = "none answers".to_owned();
        for remote in self.remotes.iter().filter(is_healthy) {
            match ask_route(&mut *remote.for_routes.lock().await, topic).await {
                Ok(route) => return Ok(route),
                Err(error) => trouble = error.to_string(),
            }
        }
        let Some(built_in) = &self.built_in else {
            let remark = format_args!("cannot get the route from a name server: {trouble}");
            return Err(Failure::new(response::SYSTEM_ERROR, remark));
        };
        Ok(built_in.route_of(topic).unwrap_or_default())
    }
}

async fn ask_route(caller: &mut Caller, topic: &str) -> Result<TopicRoute, CallError> {
    let code = request::GET_ROUTEINFO_BY_TOPIC;
    match (caller.call(code, |frame| frame.field("topic", topic), &[])).await {
        Ok(answer) => Ok(TopicRoute::decode(answer.body).map_err(ClientError::from)?),
        Err(CallError::Answer(error))
            if error.refusal_code() == Some(response::TOPIC_NOT_EXIST) =>
        {
            Ok(TopicRoute::default())
        }
        Err(error) => Err(error),
    }
}
