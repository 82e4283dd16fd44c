//! Voters that each run on a thread of their own, so that they can be killed.

use std::net::TcpListener;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ringmq_consensus::{Consensus, Options, Register, StartError};
use tempfile::TempDir;
use tokio::net::TcpSocket;
use tokio::sync::oneshot;

pub const PATIENCE: Duration = Duration::from_secs(60);
/// Long enough for several elections, where a test shows that none succeeds.
pub const SEVERAL_ELECTIONS: Duration = Duration::from_secs(3);

pub async fn until<T>(what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = found().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Waits for a killed voter's disk thread to let go of the file.
pub async fn start_when_free(options: Options) -> Result<Consensus, StartError> {
    until("the store", async || {
        match Consensus::start(options.clone()).await {
            Err(StartError::InUse { .. }) => None,
            outcome => Some(outcome),
        }
    })
    .await
}

fn bind(address: &str) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address.parse().unwrap()).unwrap();
    socket
}

/// Echoes, but never answers `hang`.
async fn answer(request: Vec<u8>) -> Vec<u8> {
    if request == b"hang" {
        std::future::pending::<()>().await;
    }
    request
}

struct Running {
    consensus: Consensus,
    kill: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

pub struct Cluster {
    pub addresses: Vec<String>,
    running: Vec<Option<Running>>,
    /// Bound but not listening: keeps each port ours while its voter is down.
    _ports: Vec<TcpSocket>,
    root: TempDir,
}

impl Cluster {
    pub fn stopped(size: usize) -> Self {
        let ports: Vec<_> = (0..size).map(|_| bind("127.0.0.1:0")).collect();
        let address = |port: &TcpSocket| port.local_addr().unwrap().to_string();
        Self {
            addresses: ports.iter().map(address).collect(),
            running: (0..size).map(|_| None).collect(),
            _ports: ports,
            root: TempDir::new().unwrap(),
        }
    }

    pub async fn running(size: usize) -> Self {
        let mut cluster = Self::stopped(size);
        for node in 0..size {
            cluster.start(node).await;
        }
        cluster.leader().await;
        cluster
    }

    pub fn folder(&self, node: usize) -> PathBuf {
        self.root.path().join(node.to_string())
    }

    /// Each voter has the list in another order.
    pub fn options(&self, node: usize) -> Options {
        let mut voters = self.addresses.clone();
        voters.rotate_left(node);
        Options {
            folder: self.folder(node),
            voters,
            own: self.addresses[node].clone(),
        }
    }

    pub async fn start(&mut self, node: usize) {
        self.start_with(node, self.options(node)).await;
    }

    pub async fn start_with(&mut self, node: usize, options: Options) {
        let listener = TcpListener::bind(&options.own).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (report, started) = oneshot::channel();
        let (kill, killed) = oneshot::channel();
        let voter = async move || {
            let consensus = start_when_free(options).await.unwrap();
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            tokio::spawn(consensus.clone().serve(listener, answer));
            let _ = report.send(consensus);
            let _ = killed.await;
        };
        let thread = thread::spawn(|| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(voter());
        });
        let consensus = started.await.unwrap();
        self.running[node] = Some(Running {
            consensus,
            kill,
            thread,
        });
    }

    /// Stops the voter wherever it is, with no word to the others.
    pub fn kill(&mut self, node: usize) {
        let Running { kill, thread, .. } = self.running[node].take().unwrap();
        drop(kill);
        thread.join().unwrap();
    }

    pub fn wipe(&mut self, node: usize) {
        self.kill(node);
        std::fs::remove_dir_all(self.folder(node)).unwrap();
    }

    pub fn node(&self, node: usize) -> &Consensus {
        &self.running[node].as_ref().unwrap().consensus
    }

    fn current_leader(&self) -> Option<usize> {
        let leads = |node: &Running| node.consensus.is_leader();
        self.running
            .iter()
            .position(|node| node.as_ref().is_some_and(leads))
    }

    pub async fn leader(&self) -> usize {
        until("a leader", async || self.current_leader()).await
    }

    pub async fn assert_leaderless(&self) {
        let end = Instant::now() + SEVERAL_ELECTIONS;
        until("the time to pass", async || {
            assert_eq!(self.current_leader(), None);
            (Instant::now() > end).then_some(())
        })
        .await;
    }

    /// Retries, because a loaded machine may change its leader at any time.
    pub async fn swap(&self, expected: u64, value: &str) -> bool {
        until("a swap", async || {
            let leader = self.node(self.current_leader()?);
            leader.swap("key", expected, value.to_owned()).await.ok()
        })
        .await
    }

    /// A retry may find that the first try took effect, so this looks at the outcome.
    pub async fn set(&self, version: u64, value: &str) {
        self.swap(version - 1, value).await;
        self.until_holds(self.leader().await, version, value).await;
    }

    pub fn register(&self, node: usize) -> Register {
        let registers = self.node(node).registers();
        registers.borrow().get("key").cloned().unwrap_or_default()
    }

    pub async fn until_holds(&self, node: usize, version: u64, value: &str) {
        let wanted = Register {
            version,
            value: value.to_owned(),
        };
        until("the register", async || {
            (self.register(node) == wanted).then_some(())
        })
        .await;
    }

    pub async fn until_voting(&self, node: usize) {
        let voting = self.node(node).until_voting();
        tokio::time::timeout(PATIENCE, voting).await.unwrap();
    }
}
