//! A node's data folder from this format opens for good: its copy of the log, and its controller's votes.
//!
//! Never replace `node-2.tar.gz`, which `write_a_fixture` made: a new format gets a new one.

use rustix::process::Signal;

use crate::format::{FIXTURES, tar};
use crate::support::{Broker, Process, Store, ringmq, wait_for};

/// The fixture has them in it.
const NODES: [&str; 2] = ["127.0.63.1", "127.0.63.2"];
const CONTROLLER: &str = "127.0.63.1:9878";
const BODIES: [&[u8]; 2] = [b"in epoch 1", b"in epoch 2"];

fn start(store: &Store, ip: &str) -> Broker {
    let cluster = ["--enableControllerMode", "--controllerAddr", CONTROLLER];
    store.start(&[&["--brokerIP1", ip, "--listenPort", "10911"], &cluster[..]].concat())
}

fn cluster(action: &str) -> String {
    Process::run(ringmq().args(["cluster", action, "--controllerAddr", CONTROLLER])).stdout
}

#[test]
fn a_killed_nodes_folder_opens_with_its_votes_and_its_copy() {
    let store = Store::new();
    tar(
        &store,
        &[
            "--no-same-owner",
            "-xzf",
            &format!("{FIXTURES}/node-2.tar.gz"),
        ],
    );
    assert!(store.path("commitlog/0/copying").exists());
    store.assert_checks_clean();

    let node = start(&store, NODES[0]);
    let wanted = [
        "broker-a  epoch 2",
        "127.0.63.1:10911  restarted; was in sync",
        "127.0.63.2:10911  down; has every write",
    ];
    wait_for("the stored group", || {
        let status = cluster("status");
        wanted
            .iter()
            .all(|line| status.contains(line))
            .then_some(())
    });
    node.terminate();

    // The fixture only gets older, and must not expire.
    let alone = store.start(&["--fileReservedTime", "1000000"]);
    assert_eq!(alone.connect().read_queue("orders", 0), BODIES);
}

#[test]
#[ignore = "writes node.tar.gz to target/tmp, for a new format"]
fn write_a_fixture() {
    let stores = [Store::with_one_shard(), Store::with_one_shard()];
    let first = stores[0].start(&[]);
    first.connect().create_topic("orders", 1);
    first.terminate();
    let [first, second] = [0, 1].map(|node| start(&stores[node], NODES[node]));
    first.await_metric("ringmq_in_sync_members", &[], 2);
    first.connect().send("orders", 0, BODIES[0]);
    assert!(cluster("hand-over").contains("epoch 2"));
    second.connect().send("orders", 0, BODIES[1]);
    first.stop(Signal::KILL);
    let archive = concat!(env!("CARGO_TARGET_TMPDIR"), "/node.tar.gz");
    tar(
        &stores[0],
        &[
            "--numeric-owner",
            "-czf",
            archive,
            "commitlog",
            "controller",
        ],
    );
}
