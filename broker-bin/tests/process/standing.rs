//! A broker's registration as its standing changes. That part of the broker runs in the test, since
//! only replication can change a running one's.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use ringmq_rocketmq::{
    Controlled, LocalBroker, NameServer as BuiltIn, Options, Pace, Registration, Standing,
    TransactionOptions,
};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::support::{Broker, NameServer, await_route, routed_groups, wait_for};

const NEVER: Duration = Duration::from_hours(1);

/// A slave of the group `a`, which is not serving yet.
struct Slave {
    standing: watch::Sender<Standing>,
    master: watch::Receiver<Option<String>>,
    built_in: SocketAddr,
}

impl Slave {
    fn start(name_servers: Vec<String>) -> Self {
        let standing = watch::Sender::new(Standing {
            broker_id: 1,
            epoch: 0,
            ha_address: "127.0.0.1:2".parse().unwrap(),
            is_serving: false,
            controlled: None,
        });
        let local = LocalBroker {
            options: Arc::new(options()),
            catalog: Arc::default(),
            standing: standing.subscribe(),
        };
        let ((started, start), owner) = (mpsc::channel(), standing.clone());
        let serve = async move {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let (address, built_in) = (
                listener.local_addr().unwrap(),
                BuiltIn::new(Some(local.clone())),
            );
            let pace = Pace {
                period: NEVER,
                timeout: NEVER,
            };
            let registration =
                Registration::start(local, Some(built_in.clone()), &name_servers, pace);
            started
                .send((address, registration.master_ha_address()))
                .unwrap();
            built_in.serve(listener).await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        std::thread::spawn(move || runtime.block_on(serve));
        let (built_in, master) = start.recv().unwrap();
        Self {
            standing: owner,
            master,
            built_in,
        }
    }

    #[track_caller]
    fn await_master(&self, master: &Broker) {
        wait_for("the master's address", || {
            (self.master.borrow().as_ref() == Some(&master.replication)).then_some(())
        });
    }
}

fn options() -> Options {
    Options {
        broker_name: "a".into(),
        cluster_name: "DefaultCluster".into(),
        address: "127.0.0.1:1".parse().unwrap(),
        auto_create_topics: true,
        auto_create_groups: true,
        default_queues: 3,
        max_message_size: 1,
        max_pull_messages: 1,
        property_filters: false,
        indexes_keys: false,
        has_trace_topic: false,
        allows_traces: false,
        delay_levels: vec![NEVER],
        longest_timer: NEVER,
        allows_recall: false,
        transactions: TransactionOptions {
            are_refused: true,
            timeout: NEVER,
            check_interval: NEVER,
            max_checks: 0,
        },
        is_slave: false,
        slave_reads_from: None,
        relaying: Default::default(),
        clash_patience: NEVER,
    }
}

#[test]
fn a_slave_follows_its_master_unseen_and_then_takes_its_place() {
    let server = NameServer::on_port(0);
    let slave = Slave::start(vec![server.address.to_string()]);
    for _restart in 0..2 {
        let master = Broker::registered("a", &[server.address], &[]);
        slave.await_master(&master);
        assert_eq!(routed_groups(server.address, "TBW102"), ["a:8:0"]);
        master.terminate();
    }
    slave.standing.send_modify(|now| now.is_serving = true);
    await_route(server.address, "TBW102", &["a:3:1"]);
    slave
        .standing
        .send_modify(|now| (now.broker_id, now.epoch) = (0, 5));
    await_route(server.address, "TBW102", &["a:3:0"]);
    let stale = Broker::registered("a", &[server.address], &[]);
    stale.process.await_stderr("later epoch 5");
    drop(stale);
    slave.standing.send_modify(|now| now.is_serving = false);
    await_route(server.address, "TBW102", &[]);
}

#[test]
fn a_built_in_name_server_joins_its_broker_to_the_group_or_obeys_the_controllers() {
    let slave = Slave::start(Vec::new());
    let route = || routed_groups(slave.built_in, "TBW102");
    assert_eq!(route(), [""; 0]);
    let master = Broker::registered("a", &[slave.built_in], &[]);
    slave.await_master(&master);
    slave.standing.send_modify(|now| now.is_serving = true);
    assert_eq!(route(), ["a:8:0,1"]);
    let decided = [(7, "other:1".to_owned())].into();
    slave.standing.send_modify(|now| {
        now.controlled = Some(Controlled {
            addresses: decided,
            is_cut_off: false,
            takes_writes: false,
            knows_topics: true,
        })
    });
    assert_eq!(route(), ["a:8:7"]);
}
