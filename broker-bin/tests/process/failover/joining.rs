//! How a cluster forms and grows.

use super::assert_whole;
use crate::support::{ALL, Broker, Site, Store, Trio, Writer, connection, wait_for};

#[test]
fn one_node_becomes_three_and_keeps_its_data_whichever_address_it_has() {
    for founder in ALL {
        let (mut trio, mut writer) = (Trio::on(ALL.map(|_| Store::new())), Writer::default());
        let alone = trio.sites[founder].start(&[]);
        writer.write(&alone);
        alone
            .connect()
            .commit_offset("billing", Writer::TOPIC, 1, 2);
        alone.terminate();
        for step in ALL {
            trio.start((founder + step) % 3);
        }
        assert_whole(&trio, &mut writer);
        for node in ALL {
            let offset = trio
                .broker(node)
                .connect()
                .committed_offset("billing", Writer::TOPIC, 1);
            assert_eq!(offset, Some(2));
        }
    }
}

/// Waits until the broker's name server gives this master, and this many brokers in all.
#[track_caller]
fn await_routed(broker: &Broker, master: &Site, brokers: usize) {
    wait_for("the route", || {
        let route = connection(broker.name_server).route(Writer::TOPIC).ok()?;
        let [group] = &route.broker_datas[..] else {
            panic!("{route:?}");
        };
        (group.master_addr()? == master.address() && group.broker_addrs.len() == brokers)
            .then_some(())
    });
}

#[test]
fn every_name_server_routes_to_the_master_of_the_moment() {
    let (mut trio, old) = Trio::running();
    Writer::default().write(trio.broker(old));
    for node in ALL {
        await_routed(trio.broker(node), &trio.sites[trio.await_master(&ALL)], 3);
    }
    trio.kill(&[old]);
    let rest = crate::support::all_but(old);
    for node in rest {
        await_routed(trio.broker(node), &trio.sites[trio.await_master(&rest)], 2);
    }
}

#[test]
fn a_fourth_broker_has_no_vote_but_copies_and_can_be_the_master() {
    let ((trio, master), mut writer) = (Trio::running(), Writer::default());
    writer.write(trio.broker(master));
    let site = Site::with_one_shard();
    let fourth = trio.start_at(&site);
    fourth.process.await_stderr("does not vote");
    trio.await_status(&[format!("{}  slave, in sync", site.address())]);
    trio.command(&["hand-over", "--to", &site.address()])
        .lines();
    writer.write(&fourth);
    await_routed(&fourth, &site, 4);
    writer.verify(&fourth, &ALL.map(|node| trio.broker(node)));
    drop(fourth);
    assert_whole(&trio, &mut writer);
}
