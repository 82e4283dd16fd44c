//! A slave follows whatever its master's shards, retention and damage are.

use rustix::thread::sched_getaffinity;

use super::{GROUP, TOPIC, await_slave, start_pair, two_sites};
use crate::support::{Broker, Writer, label, report_skip, wait_for};

const EXPIRE_AT_ONCE: [&str; 4] = ["--fileReservedTime", "0.00001", "--deleteWhen", "*"];
const END: u64 = 50;

fn has_two_cpus() -> bool {
    let has_two = sched_getaffinity(None).unwrap().count() >= 2;
    if !has_two {
        report_skip("it needs two CPUs");
    }
    has_two
}

#[test]
fn a_slave_may_have_fewer_cores_than_its_master_or_more() {
    for (masters, slaves) in [(2, 1), (1, 2)].into_iter().filter(|_| has_two_cpus()) {
        let ((mut first, mut second), mut writer) = (two_sites(), Writer::default());
        first.store.limit_cores(masters);
        second.store.limit_cores(slaves);
        let (master, slave) = start_pair(&first, &second);
        writer.write(&master);
        writer.verify(&master, &[&slave]);
        drop((master, slave));

        let (master, slave) = start_pair(&second, &first);
        writer.write(&master);
        writer.verify(&master, &[&slave]);
    }
}

#[test]
fn a_running_slave_follows_a_master_that_restarts_with_more_cores() {
    if !has_two_cpus() {
        return;
    }
    let ((mut first, second), mut writer) = (two_sites(), Writer::default());
    let (master, slave) = start_pair(&first, &second);
    writer.write(&master);
    master.terminate();
    first.store.limit_cores(2);
    let master = first.start_sync_master(&[]);
    await_slave(&master);
    writer.write(&master);
    for queue in 0..4 {
        master.connect().send_numbered(TOPIC, queue, 0..1);
        slave.connect().await_end(TOPIC, queue, 1);
        slave.connect().assert_reads(TOPIC, queue, 0..1);
    }
    writer.verify(&master, &[&slave]);
    assert!(second.store.path("commitlog/1").exists());
}

/// Fills segments and consumes them, and waits until retention has taken the first two.
fn turn_over(master: &Broker, from: u64) {
    let mut client = master.connect();
    client.send_numbered(TOPIC, 0, from..END);
    client.commit_offset(GROUP, TOPIC, 0, END);
    await_deletion(master);
}

fn await_deletion(broker: &Broker) {
    let mut client = broker.connect();
    wait_for("retention", || {
        (client.0.min_offset(TOPIC, 0).ok()? >= 30).then_some(())
    });
}

#[track_caller]
fn assert_follows(master: &Broker, slave: &Broker) {
    await_slave(master);
    master.connect().send_numbered(TOPIC, 0, END..END + 2);
    let mut client = slave.connect();
    client.await_end(TOPIC, 0, END + 2);
    client.assert_reads(TOPIC, 0, END..END + 2);
    assert_eq!(client.committed_offset(GROUP, TOPIC, 0), Some(END));
    wait_for("a route", || slave.routed_queues(TOPIC));
}

#[test]
fn an_empty_slave_starts_behind_deleted_segments() {
    let (first, second) = two_sites();
    let master = first.start(&EXPIRE_AT_ONCE);
    turn_over(&master, 0);
    let slave = second.start_slave_of(&first, &[]);
    assert_follows(&master, &slave);
    slave.terminate();
    second.store.assert_checks_clean();
    second.store.delete_all_but_the_log();
    second
        .start(&[])
        .connect()
        .assert_reads(TOPIC, 0, END..END + 2);
}

#[test]
fn a_slave_that_fell_behind_retention_starts_anew() {
    let (first, second) = two_sites();
    let master = first.start(&EXPIRE_AT_ONCE);
    let slave = second.start_slave_of(&first, &[]);
    master.connect().send_numbered(TOPIC, 0, 0..2);
    slave.connect().await_end(TOPIC, 0, 2);
    slave.terminate();
    turn_over(&master, 2);
    let slave = second.start_slave_of(&first, &[]);
    assert_follows(&master, &slave);
    slave.terminate();
    second.store.assert_checks_clean();
}

#[test]
fn a_slave_deletes_segments_too() {
    let (first, second) = two_sites();
    let master = first.start(&EXPIRE_AT_ONCE);
    let slave = second.start_slave_of(&first, &EXPIRE_AT_ONCE);
    await_slave(&master);
    turn_over(&master, 0);
    await_deletion(&slave);
    let oldest = second.store.path("commitlog/0/00000000000000000000");
    wait_for("the segment to go", || (!oldest.exists()).then_some(()));
    assert_follows(&master, &slave);
}

#[test]
fn damage_in_the_masters_log_does_not_stop_a_new_slave() {
    let (first, second) = two_sites();
    let master = first.start(&[]);
    master.connect().send_numbered(TOPIC, 0, 0..END);
    master.terminate();
    first.store.flip_a_bit_of(&label(TOPIC, 0, 20));
    let master = first.start_sync_master(&[]);
    let slave = second.start_slave_of(&first, &[]);
    slave.connect().await_end(TOPIC, 0, END);
    await_slave(&master);
    master.connect().send_numbered(TOPIC, 0, END..END + 1);
    let mut client = slave.connect();
    client.await_end(TOPIC, 0, END + 1);
    let (before, error) = client.read_numbered(TOPIC, 0, 0);
    assert_eq!((before, error.is_some()), (Vec::from_iter(0..20), true));
    client.assert_reads(TOPIC, 0, 21..END + 1);
}
