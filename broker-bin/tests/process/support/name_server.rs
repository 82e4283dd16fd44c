//! `ringmq namesrv`, and brokers that register with it.

use std::net::SocketAddr;

use ringmq_remoting::code::response;

use super::broker::Broker;
use super::client::connection;
use super::process::{Process, ringmq};
use super::wait::wait_for;

pub struct NameServer {
    pub process: Process,
    pub address: SocketAddr,
}

impl NameServer {
    /// Port 0 is any free one.
    pub fn on_port(port: u16) -> Self {
        let mut process =
            Process::spawn(ringmq().args(["namesrv", "--listenPort", &port.to_string()]));
        let address = process.await_stdout("it was ready", |stdout| {
            stdout.split_once("name server")?.1.trim().parse().ok()
        });
        Self { process, address }
    }
}

impl Broker {
    /// A broker with no name server of its own.
    pub fn registered(group: &str, name_servers: &[SocketAddr], flags: &[&str]) -> Self {
        let list = Vec::from_iter(name_servers.iter().map(SocketAddr::to_string)).join(";");
        let own = [
            "--namesrvListenPort",
            "off",
            "--brokerName",
            group,
            "-n",
            &list,
        ];
        Self::fresh(&[&own, flags].concat())
    }
}

#[track_caller]
pub fn await_route(name_server: SocketAddr, topic: &str, groups: &[&str]) {
    wait_for(&format!("{topic} on {groups:?}"), || {
        (routed_groups(name_server, topic) == groups).then_some(())
    });
}

/// Each group in the topic's route, as `name:queues:ids`, such as `a:4:0,1`.
pub fn routed_groups(name_server: SocketAddr, topic: &str) -> Vec<String> {
    let route = match connection(name_server).route(topic) {
        Err(error) if error.refusal_code() == Some(response::TOPIC_NOT_EXIST) => return Vec::new(),
        route => route.unwrap(),
    };
    let groups = route
        .broker_datas
        .iter()
        .zip(&route.queue_datas)
        .map(|(brokers, queues)| {
            assert_eq!(brokers.broker_name, queues.broker_name);
            let ids = Vec::from_iter(brokers.broker_addrs.keys().map(u64::to_string)).join(",");
            format!("{}:{}:{ids}", brokers.broker_name, queues.read_queue_nums)
        });
    groups.collect()
}
