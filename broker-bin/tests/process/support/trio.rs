//! Three brokers in controller mode, each with a controller and a name server.

use rustix::process::Signal;

use super::broker::Broker;
use super::process::{Finished, Process, ringmq};
use super::site::Site;
use super::store::Store;
use super::wait::wait_for;

pub const ALL: [usize; 3] = [0, 1, 2];

pub fn all_but(node: usize) -> [usize; 2] {
    [(node + 1) % 3, (node + 2) % 3]
}

pub struct Trio {
    /// Declared first, so that they are killed before their folders are removed.
    brokers: [Option<Broker>; 3],
    pub sites: [Site; 3],
}

impl Trio {
    /// None of them runs yet.
    pub fn on(stores: [Store; 3]) -> Self {
        Self {
            brokers: [None, None, None],
            sites: stores.map(Site::new),
        }
    }

    /// A new cluster with all in sync, and its master.
    pub fn running() -> (Self, usize) {
        let mut trio = Self::on(ALL.map(|_| Store::new()));
        let master = trio.start_all();
        (trio, master)
    }

    pub fn start_all(&mut self) -> usize {
        ALL.into_iter().for_each(|node| self.start(node));
        self.await_master(&ALL)
    }

    pub fn start(&mut self, node: usize) {
        self.brokers[node] = Some(self.start_at(&self.sites[node]));
    }

    /// The site need not be one of the three.
    pub fn start_at(&self, site: &Site) -> Broker {
        let list = self.controllers();
        site.start(&["--enableControllerMode", "true", "--controllerAddr", &list])
    }

    fn controllers(&self) -> String {
        self.sites.each_ref().map(Site::controller).join(";")
    }

    #[track_caller]
    pub fn broker(&self, node: usize) -> &Broker {
        self.brokers[node].as_ref().expect("the node runs")
    }

    /// Signals them all before it waits for any.
    pub fn kill(&mut self, nodes: &[usize]) {
        for &node in nodes {
            self.broker(node).process.signal(Signal::KILL);
        }
        nodes.iter().for_each(|&node| self.brokers[node] = None);
    }

    pub fn terminate(&mut self, node: usize) -> Finished {
        let finished = self.brokers[node].take().unwrap().stop(Signal::TERM);
        assert!(finished.status.success(), "{finished:?}");
        finished
    }

    /// Waits until just these nodes are in sync, under one of them.
    #[track_caller]
    pub fn await_master(&self, nodes: &[usize]) -> usize {
        wait_for(&format!("a master among {nodes:?}"), || {
            let (mut master, mut epochs) = (None, Vec::new());
            for &node in nodes {
                let page = self.broker(node).scrape();
                let has_role = |role| page.sum("ringmq_role", &[("role", role)]) == Some(1.0);
                let is_settled = page.sum("ringmq_in_sync", &[])? == 1.0
                    && page.sum("ringmq_in_sync_members", &[])? == nodes.len() as f64
                    && !has_role("none");
                is_settled.then_some(())?;
                epochs.push(page.sum("ringmq_epoch", &[])?);
                if has_role("master") {
                    master = Some(node);
                }
            }
            master.filter(|_| epochs.iter().all(|&epoch| epoch == epochs[0]))
        })
    }

    pub fn epoch(&self, node: usize) -> u32 {
        self.broker(node).metric("ringmq_epoch", &[]).unwrap() as u32
    }

    /// Runs `ringmq cluster` with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Finished {
        let mut command = ringmq();
        command.arg("cluster").args(arguments);
        Process::run(command.args(["--controllerAddr", &self.controllers()]))
    }

    /// Waits until `ringmq cluster status` has each of these lines.
    #[track_caller]
    pub fn await_status(&self, wanted: &[String]) {
        wait_for(&format!("a status with {wanted:?}"), || {
            let status = self.command(&["status"]).stdout;
            let has = |line: &String| status.lines().any(|found| found.trim() == line);
            wanted.iter().all(has).then_some(())
        });
    }

    /// The node whose controller leads.
    pub fn await_leader(&self) -> usize {
        wait_for("a leader", || {
            let status = self.command(&["status"]).stdout;
            let leads = |site: &Site| status.contains(&format!("{}  leads", site.controller()));
            self.sites.iter().position(leads)
        })
    }
}
