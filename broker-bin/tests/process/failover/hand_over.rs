//! Planned changes of master, and `ringmq cluster`.

use std::thread;

use ringmq_remoting::client::{Message, Sent};

use super::assert_whole;
use crate::support::{ALL, Client, Store, Trio, Writer, all_but};

#[test]
fn a_rolling_restart_hands_over_before_each_master_stops() {
    let ((mut trio, _), mut writer) = (Trio::running(), Writer::default());
    for _ in 0..2 {
        let (old, mut log) = (trio.await_master(&ALL), String::new());
        let next = format!("epoch {}: the master is 127.", trio.epoch(old) + 1);
        writer.write_through(trio.broker(old).connect(), || {
            log = trio.terminate(old).stderr
        });
        assert!(log.contains(&next), "{log}");
        trio.start(old);
        assert_whole(&trio, &mut writer);
    }
}

#[test]
fn a_client_that_stays_with_the_old_master_gets_no_error_and_keeps_its_order() {
    const TOPIC: &str = "orders";
    const WINDOW: usize = 16;
    let (trio, old) = Trio::running();
    let mut client = trio.broker(old).connect();
    client.create_topic(TOPIC, 1);
    let mut sent = Vec::new();
    let mut post = |client: &mut Client| {
        let body = sent.len().to_string();
        client.post(TOPIC, 0, &Message::new(body.as_str()));
        sent.push(body);
    };
    (0..WINDOW).for_each(|_| post(&mut client));
    // To another broker, on to the third, and back.
    for target in all_but(old).into_iter().chain([old]) {
        thread::scope(|scope| {
            let mover = scope.spawn(|| {
                trio.command(&["hand-over", "--to", &trio.sites[target].address()])
                    .lines();
                trio.await_master(&ALL);
            });
            let mut is_last = false;
            while !std::mem::replace(&mut is_last, mover.is_finished()) {
                post(&mut client);
                Sent::decode(&client.0.read().unwrap()).unwrap();
            }
        });
    }
    for _ in 0..WINDOW {
        Sent::decode(&client.0.read().unwrap()).unwrap();
    }
    let stored = trio.broker(trio.await_master(&ALL)).connect().texts(TOPIC);
    let first_stray = stored
        .iter()
        .zip(&sent)
        .find(|(stored, sent)| stored != sent);
    assert_eq!((stored.len(), first_stray), (sent.len(), None));
}

#[test]
fn status_and_hand_over_say_how_things_stand() {
    let mut trio = Trio::on(ALL.map(|_| Store::with_one_shard()));
    for command in ["status", "hand-over"] {
        trio.command(&[command])
            .assert_fails_saying(&["does not answer", "--controllerAddr"]);
    }
    let old = trio.start_all();
    let addresses = ALL.map(|node| trio.sites[node].address());
    let line = |node: usize, state: &str| format!("{}  {state}", addresses[node]);
    let [second, third] = all_but(old);
    trio.await_status(&[
        format!("group DefaultCluster/broker-a  epoch {}", trio.epoch(old)),
        line(old, "master"),
        line(second, "slave, in sync"),
        line(third, "slave, in sync"),
    ]);
    trio.await_leader();

    let same = trio.command(&["hand-over", "--to", &addresses[old]]);
    assert_eq!(
        same.lines(),
        [format!("{} is the master already", addresses[old])]
    );
    (trio.command(&["hand-over", "--brokerName", "other"]))
        .assert_fails_saying(&["DefaultCluster/broker-a"]);
    (trio.command(&["hand-over", "--to", "nobody:1"]))
        .assert_fails_saying(&["nobody:1 is not a running, in-sync broker"]);
    assert!(!trio.command(&["hand-over", "--force"]).status.success());

    let moved = trio.command(&["hand-over", "--brokerName", "broker-a"]);
    assert!(
        moved.lines()[0].contains(" is the master, in epoch "),
        "{moved:?}"
    );
    assert!(!moved.stdout.starts_with(&addresses[old]), "{moved:?}");
    trio.await_master(&ALL);
    trio.kill(&[old]);
    trio.await_master(&all_but(old));
    trio.await_status(&[line(old, "down")]);
    (trio.command(&["hand-over", "--to", &addresses[old]]))
        .assert_fails_saying(&["is not a running, in-sync broker"]);
}

#[test]
fn only_force_elects_a_broker_that_is_not_in_sync() {
    let ((mut trio, _), mut writer) = (Trio::running(), Writer::default());
    assert_whole(&trio, &mut writer);
    let [stale, witness] = all_but(trio.await_master(&ALL));
    trio.kill(&[stale]);
    let master = trio.await_master(&all_but(stale));
    trio.broker(master).connect().send("lost", 0, b"given up");
    trio.kill(&all_but(stale));
    // One that has restarted cannot vouch for itself, so these two elect nobody.
    trio.sites[witness].store.delete_the_log();
    trio.start(stale);
    trio.start(witness);
    let address = trio.sites[stale].address();
    trio.await_leader();
    trio.await_status(&[format!("{address}  up, and not copying")]);
    (trio.command(&["hand-over"])).assert_fails_saying(&["no other broker is in sync"]);
    (trio.command(&["hand-over", "--to", &address]))
        .assert_fails_saying(&["is not a running, in-sync broker"]);

    let forced = trio.command(&["hand-over", "--to", &address, "--force"]);
    assert!(forced.lines()[0].starts_with(&format!("{address} is the master")));
    let master = trio.broker(trio.await_master(&[stale, witness]));
    writer.write(master);
    writer.verify(master, &[trio.broker(witness)]);
    assert_eq!(master.routed_queues("lost"), None);
}
