//! What `docs/cluster.md` tells an operator to do.

use super::assert_whole;
use crate::support::{ALL, Store, Trio, Writer, all_but};

fn forget_votes(trio: &Trio, node: usize) {
    std::fs::remove_dir_all(trio.sites[node].store.path("controller")).unwrap();
}

#[test]
fn a_master_and_its_slaves_become_a_cluster() {
    let (mut trio, mut writer) = (Trio::on(ALL.map(|_| Store::new())), Writer::default());
    let master = trio.sites[0].start(&[]);
    let slaves = [1, 2].map(|node| trio.sites[node].start_slave_of(&trio.sites[0], &[]));
    writer.write(&master);
    master.await_metric("ringmq_slaves", &[], 2);
    slaves.into_iter().for_each(|slave| slave.terminate());
    writer.write(&master);
    master.terminate();

    trio.start_all();
    assert_whole(&trio, &mut writer);
}

#[test]
fn controllers_start_anew_and_the_longest_logs_win() {
    let ((mut trio, master), mut writer) = (Trio::running(), Writer::default());
    let [behind, other] = all_but(master);
    trio.kill(&[behind]);
    writer.write(trio.broker(trio.await_master(&[master, other])));
    trio.kill(&[master, other]);

    ALL.into_iter().for_each(|node| forget_votes(&trio, node));
    trio.start_all();
    assert_whole(&trio, &mut writer);
}

#[test]
fn one_survivor_founds_the_cluster_again() {
    let ((mut trio, master), mut writer) = (Trio::running(), Writer::default());
    writer.write(trio.broker(master));
    assert_whole(&trio, &mut writer);
    trio.kill(&ALL);
    let [survivor, lost] = all_but(master);

    [master, lost]
        .into_iter()
        .for_each(|node| trio.sites[node].store.wipe());
    forget_votes(&trio, survivor);
    trio.start_all();
    assert_whole(&trio, &mut writer);
}

#[test]
fn a_slave_that_was_in_sync_serves_alone() {
    let ((mut trio, master), mut writer) = (Trio::running(), Writer::default());
    writer.write(trio.broker(master));
    assert_whole(&trio, &mut writer);
    let [slave, _] = all_but(trio.await_master(&ALL));
    trio.kill(&ALL);

    let alone = trio.sites[slave].start(&[]);
    writer.write(&alone);
    writer.verify(&alone, &[]);
}
