//! Runs a [`Controller`] for each group, on consensus and on a thread of its own.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use ringmq_consensus::{Consensus, Options, SwapError};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};
use tokio::sync::Notify;

use super::calls::Call;
use crate::controller::Controller;
use crate::group::Group;
use crate::talk::{Overview, View};

/// Silence is noticed this soon. Reports are acted on at once.
const TICK: Duration = Duration::from_millis(50);
const MAX_GROUPS: usize = 4096;

#[derive(Clone)]
pub struct Voter {
    consensus: Consensus,
    runtime: Handle,
    /// By group.
    controllers: Arc<Mutex<BTreeMap<String, Controller>>>,
    wishes: Arc<Notify>,
}

impl Voter {
    /// `own` is the one of `voters` that leads to `listener`.
    pub fn start(
        folder: PathBuf,
        voters: Vec<String>,
        own: String,
        listener: std::net::TcpListener,
    ) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (consensus, listener) = runtime.block_on(async {
            let consensus = Consensus::start(Options {
                folder,
                voters,
                own,
            })
            .await
            .map_err(io::Error::other)?;
            io::Result::Ok((consensus, TcpListener::from_std(listener)?))
        })?;
        let voter = Self {
            consensus,
            runtime: runtime.handle().clone(),
            controllers: Arc::default(),
            wishes: Arc::default(),
        };
        let (answerer, decider) = (voter.clone(), voter.clone());
        runtime.spawn(voter.consensus.clone().serve(listener, move |call| {
            std::future::ready(answerer.answer(&call))
        }));
        std::thread::Builder::new()
            .name("controller".into())
            .spawn(move || runtime.block_on(decider.decide_for_ever()))?;
        Ok(voter)
    }

    pub(super) fn is_voting(&self) -> bool {
        self.consensus.is_voting()
    }

    /// Lets another lead, if this one does, and stops voting.
    pub(super) async fn shut_down(&self) {
        let consensus = self.consensus.clone();
        let _ = self
            .runtime
            .spawn(async move { consensus.shut_down().await })
            .await;
    }

    fn controllers(&self) -> MutexGuard<'_, BTreeMap<String, Controller>> {
        self.controllers.lock().expect("a panic ends the process")
    }

    /// The group as this voter has it, with its version. `None` if a later RingMQ has written it.
    fn group(&self, name: &str) -> Option<(u64, Option<Group>)> {
        match self.consensus.registers().borrow().get(name) {
            Some(register) => Some((
                register.version,
                Some(serde_json::from_str(&register.value).ok()?),
            )),
            None => Some((0, None)),
        }
    }

    fn view(&self, name: &str, controller: &Controller, address: &str) -> Option<View> {
        let (version, group) = self.group(name)?;
        let view = controller.view(address, version, group.as_ref(), Instant::now());
        Some(View {
            is_from_leader: self.consensus.is_leader(),
            ..view
        })
    }

    /// A call that makes no sense gets no bytes, which no caller takes for an answer.
    fn answer(&self, call: &[u8]) -> Vec<u8> {
        let (mut controllers, now) = (self.controllers(), Instant::now());
        let answer = match serde_json::from_slice(call) {
            Ok(Call::Report(name, report))
                if controllers.len() < MAX_GROUPS || controllers.contains_key(&name) =>
            {
                if report.wish.is_some() {
                    self.wishes.notify_one();
                }
                let (controller, address) = (
                    controllers
                        .entry(name.clone())
                        .or_insert(Controller::new(now)),
                    report.member.address.clone(),
                );
                controller.hear(report, now);
                self.view(&name, controller, &address)
                    .map(|view| serde_json::to_vec(&view))
            }
            Ok(Call::Plead(name, epoch, plea)) => (controllers.get_mut(&name))
                .map(|controller| serde_json::to_vec(&controller.plead(plea, epoch, now))),
            Ok(Call::Overviews) => {
                for name in Vec::from_iter(self.consensus.registers().borrow().keys().cloned()) {
                    controllers.entry(name).or_insert(Controller::new(now));
                }
                let overviews = controllers.iter().filter_map(|(name, controller)| {
                    Some(Overview {
                        name: name.clone(),
                        view: self.view(name, controller, "")?,
                        reports: controller.up(now).into_iter().cloned().collect(),
                    })
                });
                Some(serde_json::to_vec(&Vec::from_iter(overviews)))
            }
            _ => None,
        };
        answer.and_then(Result::ok).unwrap_or_default()
    }

    async fn decide_for_ever(self) {
        loop {
            let _ = tokio::time::timeout(TICK, self.wishes.notified()).await;
            for (name, version, group) in self.decisions() {
                let value = serde_json::to_string(&group).expect("plain data");
                // The next round decides anew, whatever has become of this.
                if let Err(SwapError::TimedOut) = self.consensus.swap(&name, version, value).await {
                    self.consensus.step_aside().await;
                    break;
                }
            }
        }
    }

    fn decisions(&self) -> Vec<(String, u64, Group)> {
        let (mut controllers, now) = (self.controllers(), Instant::now());
        controllers.retain(|_, controller| !controller.is_forgotten(now));
        if !self.consensus.is_leader() {
            controllers
                .values_mut()
                .for_each(|controller| controller.follows(now));
            return Vec::new();
        }
        let decisions = controllers.iter().filter_map(|(name, controller)| {
            let (version, group) = self.group(name)?;
            Some((
                name.clone(),
                version,
                controller.decide(version, group.as_ref(), now)?,
            ))
        });
        decisions.collect()
    }
}
