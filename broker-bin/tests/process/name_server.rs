//! `ringmq namesrv`, given registrations that are made by hand.

use std::io::Write;

use flate2::write::ZlibEncoder;
use ringmq_remoting::Command;
use ringmq_remoting::body::{Body, BrokerTopics, TopicConfig, TopicList};
use ringmq_remoting::code::{request, response};

use crate::support::{
    Client, NameServer, Process, await_route, connection, ringmq, routed_groups, write_fields,
};

/// One connection, from a broker of the group `g`.
struct Member {
    client: Client,
    address: &'static str,
    id: &'static str,
}

impl Member {
    fn new(name_server: &NameServer, address: &'static str, id: &'static str) -> Self {
        let client = Client::connect(name_server.address);
        Self {
            client,
            address,
            id,
        }
    }

    /// Later fields override the usual ones.
    fn call(&mut self, code: i32, fields: &[(&'static str, &str)], body: &[u8]) -> Command<'_> {
        let ha_address = format!("ha-{}", self.address);
        let usual = [
            ("clusterName", "c"),
            ("brokerName", "g"),
            ("brokerAddr", self.address),
            ("brokerId", self.id),
            ("haServerAddr", &ha_address),
        ];
        let fields = [&usual, fields].concat();
        (self
            .client
            .0
            .call(code, |frame| write_fields(frame, &fields), body))
        .unwrap()
    }

    fn register(&mut self, epoch: i64, queues: u32) -> Command<'_> {
        self.call(
            request::REGISTER_BROKER,
            &[],
            &table(epoch, queues, &["orders", "other"]),
        )
    }
}

fn table(epoch: i64, queues: u32, topics: &[&str]) -> Vec<u8> {
    let mut body = BrokerTopics::default();
    body.table.data_version.state_version = epoch;
    let configs = topics
        .iter()
        .map(|&name| (name.into(), TopicConfig::new(name, queues)));
    body.table.topic_config_table = configs.collect();
    body.encode()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn it_stays_on_loopback_unless_allowed_and_takes_either_port_key() {
    Process::run(ringmq().args(["namesrv", "-p", "--bindAddress", "0.0.0.0"]))
        .assert_fails_saying(&["bindAddress", "allowAnonymous=true"]);
    for key in ["RINGMQ_LISTEN_PORT", "RINGMQ_NAMESRV_LISTEN_PORT"] {
        let printed = Process::run(ringmq().args(["namesrv", "-p"]).env(key, "2000"));
        assert!(
            printed.lines().contains(&"namesrvListenPort=2000"),
            "{printed:?}"
        );
        assert!(printed.lines().contains(&"bindAddress=127.0.0.1"));
    }
}

#[test]
fn routes_are_the_masters_and_last_while_a_slave_does() {
    let server = NameServer::on_port(0);
    let (mut master, mut slave) = (
        Member::new(&server, "m:1", "0"),
        Member::new(&server, "s:1", "1"),
    );
    master.register(0, 4);
    let fields = slave.register(0, 2).fields;
    assert_eq!(fields.required("masterAddr"), Ok("m:1"));
    assert_eq!(fields.required("haServerAddr"), Ok("ha-m:1"));
    assert_eq!(routed_groups(server.address, "orders"), ["g:4:0,1"]);

    master.call(request::UNREGISTER_BROKER, &[], &[]);
    slave.register(1, 2);
    assert_eq!(routed_groups(server.address, "orders"), ["g:4:1"]);
    drop(slave);
    await_route(server.address, "orders", &[]);
}

#[test]
fn a_master_of_an_earlier_epoch_does_not_replace_the_present_one() {
    let server = NameServer::on_port(0);
    let (mut old, mut new) = (
        Member::new(&server, "old:1", "0"),
        Member::new(&server, "new:1", "2"),
    );
    old.register(1, 4);
    new.register(1, 4);
    new.id = "0";
    new.register(2, 8);
    assert!(old.register(1, 4).remark.unwrap().contains("later epoch 2"));
    old.call(request::UNREGISTER_BROKER, &[], &[]);
    assert_eq!(routed_groups(server.address, "orders"), ["g:8:0"]);
    let route = connection(server.address).route("orders").unwrap();
    assert_eq!(route.broker_datas[0].master_addr(), Some("new:1"));
}

#[test]
fn tools_can_stop_writes_and_delete_and_list_topics() {
    let server = NameServer::on_port(0);
    let mut master = Member::new(&server, "m:1", "0");
    let writable = || {
        connection(server.address)
            .route("orders")
            .unwrap()
            .writable_queues()
            .len()
    };
    master.register(0, 4);
    let wiped = master.call(request::WIPE_WRITE_PERM_OF_BROKER, &[], &[]);
    assert_eq!(wiped.fields.required("wipeTopicCount"), Ok(2));
    master.register(0, 4);
    assert_eq!(writable(), 0);
    master.call(request::ADD_WRITE_PERM_OF_BROKER, &[], &[]);
    assert_eq!(writable(), 4);

    master.call(request::DELETE_TOPIC_IN_NAMESRV, &[("topic", "other")], &[]);
    let mut list = |code, cluster| {
        TopicList::decode(master.call(code, &[("cluster", cluster)], &[]).body)
            .unwrap()
            .topic_list
    };
    assert_eq!(list(request::GET_TOPICS_BY_CLUSTER, "c"), ["orders"]);
    assert_eq!(list(request::GET_TOPICS_BY_CLUSTER, "another"), [""; 0]);
    assert_eq!(list(request::GET_SYSTEM_TOPIC_LIST_FROM_NS, ""), ["c", "g"]);
}

#[test]
fn a_client_that_asked_in_vain_is_prompted_when_the_topic_is_registered() {
    let server = NameServer::on_port(0);
    let mut client = connection(server.address);
    let refusal = client.route("orders").unwrap_err().refusal_code();
    assert_eq!(refusal, Some(response::TOPIC_NOT_EXIST));
    let mut master = Member::new(&server, "m:1", "0");
    master.register(0, 4);
    assert_eq!(
        client.read().unwrap().head.code,
        request::NOTIFY_CONSUMER_IDS_CHANGED
    );
}

#[test]
fn a_bad_registration_is_refused_with_its_reason_and_changes_nothing() {
    let server = NameServer::on_port(0);
    let mut member = Member::new(&server, "m:1", "0");
    let (good, long) = (table(0, 1, &["a", "b"]), "x".repeat(513));
    let mapped = br#"{"topicConfigSerializeWrapper":{"topicQueueMappingInfoMap":{"a":{}}}}"#;
    let (plain, compressed) = (("compressed", "false"), ("compressed", "true"));
    for (field, body, reason) in [
        (("brokerId", "-1"), good.clone(), "brokerId"),
        (("brokerName", ""), good.clone(), "brokerName"),
        (("bodyCrc32", "7"), good.clone(), "bodyCrc32"),
        (plain, b"{".to_vec(), "not the JSON"),
        (plain, table(0, 1, &["a"]), "all its topics"),
        (plain, table(0, 1, &["a", &long]), "512 bytes"),
        (plain, mapped.to_vec(), "static topics"),
        (compressed, deflate(&[0x7f; 8]), "malformed"),
        (compressed, deflate(&vec![0; 17 << 20]), "16 MiB"),
    ] {
        let answer = member.call(request::REGISTER_BROKER, &[field], &body);
        assert_ne!(answer.head.code, response::SUCCESS);
        assert!(
            answer.remark.unwrap().contains(reason),
            "{:?}",
            answer.remark
        );
    }
    assert_eq!(connection(server.address).topic_list().unwrap(), [""; 0]);
}
