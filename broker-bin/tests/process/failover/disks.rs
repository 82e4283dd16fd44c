//! Disks that hang, or lose power. These tests need root.

use super::assert_whole;
use crate::support::{ALL, LoopDisk, Store, Trio, Writer, all_but};

fn three_disks() -> Option<[LoopDisk; 3]> {
    let disk = || LoopDisk::sized_or_skip(1 << 30);
    Some([disk()?, disk()?, disk()?])
}

fn trio_on(disks: &[LoopDisk; 3]) -> Trio {
    Trio::on(disks.each_ref().map(|disk| Store::inside(&disk.root())))
}

/// `choose` gets the node that leads the controllers, and gives the one whose disk hangs.
fn survive_a_hang(choose: impl FnOnce(usize) -> usize) {
    let Some(disks) = three_disks() else {
        return;
    };
    let (mut trio, mut writer) = (trio_on(&disks), Writer::default());
    trio.start_all();
    let victim = choose(trio.await_leader());
    trio.command(&["hand-over", "--to", &trio.sites[victim].address()])
        .lines();
    assert_whole(&trio, &mut writer);

    let mut client = trio.broker(victim).connect();
    let frozen = disks[victim].freeze();
    writer.post(&mut client);
    let new = trio.await_master(&all_but(victim));
    let mut meanwhile = trio.broker(new).connect();
    meanwhile.assert_serves();
    drop(frozen);
    writer.collect(&mut client).unwrap();
    assert_whole(&trio, &mut writer);
}

#[test]
fn a_master_whose_disk_hangs_gives_up_the_role() {
    survive_a_hang(|leader| all_but(leader)[0]);
}

#[test]
fn a_master_whose_disk_hangs_gives_up_the_role_though_it_leads_the_controllers() {
    survive_a_hang(|leader| leader);
}

#[test]
fn a_power_cut_of_all_three_loses_nothing_acknowledged() {
    let Some(mut disks) = three_disks() else {
        return;
    };
    let (mut trio, mut writer) = (trio_on(&disks), Writer::default());
    // The folders are the test's own work, which no broker syncs.
    for disk in &disks {
        std::fs::File::open(disk.root())
            .unwrap()
            .sync_all()
            .unwrap();
    }
    let master = trio.start_all();
    writer.write_through(trio.broker(master).connect(), || {
        trio.kill(&ALL);
        disks.iter().for_each(LoopDisk::cut_power);
    });
    disks.iter_mut().for_each(LoopDisk::restore_power);
    trio.start_all();
    assert_whole(&trio, &mut writer);
}
