//! Runs a [`Node`]: between its shards and the controllers.

use std::time::{Duration, Instant};

use ringmq_consensus::Caller;
use tokio::sync::{mpsc, oneshot, watch};

use super::calls::Call;
use super::greeting::{Identity, Purpose};
use super::links::Shards;
use super::voter::Voter;
use crate::group::Member;
use crate::node::{Node, Presence};
use crate::talk::View;

const TICK: Duration = Duration::from_millis(100);
const HURRIED_TICK: Duration = Duration::from_millis(10);

pub(super) struct Agent<M> {
    pub shards: Shards<M>,
    pub own: Identity,
    pub cores: usize,
    pub controllers: Vec<String>,
    pub voter: Option<Voter>,
    pub met: mpsc::Receiver<Member>,
    /// Brings whom to tell once the process may stop.
    pub leaving: mpsc::Receiver<oneshot::Sender<()>>,
    pub presence: watch::Sender<Presence>,
}

impl<M: Send + 'static> Agent<M> {
    pub async fn run(mut self) -> Option<()> {
        let mut node = Node::new(self.own.member.clone(), self.cores, Instant::now());
        let (reports, (viewed, mut views)) = (
            watch::Sender::new(None),
            mpsc::channel(self.controllers.len()),
        );
        for address in &self.controllers {
            tokio::spawn(report_to(
                Caller::new(address),
                reports.subscribe(),
                viewed.clone(),
            ));
        }
        let mut stopper: Option<oneshot::Sender<()>> = None;
        loop {
            // A core that hangs stops the reports, and so brings a failover about.
            let step = node.step(&self.shards.look().await?, Instant::now());
            self.shards.order(step.orders).await?;
            // So an operator who sees all in sync knows that the next node may fail.
            if self.voter.as_ref().is_none_or(Voter::is_voting) {
                self.shards
                    .dial(step.dials, |source| Purpose::Standby(source.id));
            }
            reports.send_replace(Some(Call::Report(self.own.group.clone(), step.report)));
            self.presence.send_if_modified(|old| {
                std::mem::replace(old, step.presence.clone()) != step.presence
            });
            if let Some(stopper) = stopper.take_if(|_| !node.must_hand_over()) {
                let _ = stopper.send(());
            }
            let next =
                tokio::time::Instant::now() + if step.is_hurried { HURRIED_TICK } else { TICK };
            loop {
                tokio::select! {
                    () = tokio::time::sleep_until(next) => break,
                    Some(member) = self.met.recv() => node.meet(member, Instant::now()),
                    Some(view) = views.recv() => {
                        let news = describe(&view, &self.own.member);
                        if node.hear(view, Instant::now()) {
                            break tracing::info!("{news}");
                        }
                    }
                    Some(waiter) = self.leaving.recv() => {
                        node.leave();
                        break stopper = Some(waiter);
                    }
                }
            }
        }
    }
}

/// Sends each new report, or the newest if the controller has been slow.
async fn report_to(
    mut caller: Caller,
    mut reports: watch::Receiver<Option<Call>>,
    views: mpsc::Sender<View>,
) {
    while reports.changed().await.is_ok() {
        let call = reports.borrow_and_update().clone();
        if let Some(call) = call
            && let Ok(view) = call.on(&mut caller).await
        {
            let _ = views.send(view).await;
        }
    }
}

fn describe(view: &View, own: &Member) -> String {
    let Some(group) = &view.group else {
        return String::new();
    };
    let name = |member: &Member| match member == own {
        true => "this broker".to_owned(),
        false => member.address.escape_debug().to_string(),
    };
    let in_sync = Vec::from_iter(group.in_sync.iter().map(name)).join(", ");
    format!(
        "epoch {}: the master is {}; in sync: {in_sync}",
        group.epoch,
        name(&group.master)
    )
}
