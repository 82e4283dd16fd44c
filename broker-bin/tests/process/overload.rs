//! A disk that stalls for a moment delays producers and fails none. This test needs root.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use ringmq_remoting::client::{Sent, now_ms, stock_send_header};

use crate::support::{LoopDisk, Store, connection, numbered_body};

const TOPIC: &str = "orders";
const STALL: Duration = Duration::from_secs(1);
/// Twice what the broker takes from one connection before it stops reading.
const IN_FLIGHT: u64 = 128;

/// Sends everything before reading any answer. Returns when the first one came.
fn produce(broker: SocketAddr, queue: u32) -> Instant {
    let mut broker = connection(broker);
    for offset in 1..=IN_FLIGHT {
        let header = stock_send_header("tests", TOPIC, queue, now_ms());
        let (_, frame) = broker.queue(header.code());
        header
            .write(frame)
            .finish_with_body(&numbered_body(TOPIC, queue, offset));
    }
    broker.flush().unwrap();
    let acknowledged = (1..=IN_FLIGHT).map(|offset| {
        assert_eq!(
            Sent::decode(&broker.read().unwrap()).unwrap().queue_offset,
            offset
        );
        Instant::now()
    });
    acknowledged.min().unwrap()
}

#[test]
fn a_frozen_disk_delays_pipelined_sends_and_refuses_none() {
    let Some(disk) = LoopDisk::new_or_skip() else {
        return;
    };
    let store = Store::inside(&disk.root());
    let broker = store.start(&[]);
    let (address, mut client) = (broker.address, broker.connect());
    (0..2).for_each(|queue| client.send_numbered(TOPIC, queue, 0..1));

    // The first pull creates its group, which needs the disk.
    client.assert_reads(TOPIC, 0, 0..1);
    thread::scope(|scope| {
        // Made in the scope, so that a panic thaws the disk before it waits for the producers.
        let frozen = disk.freeze();
        let producers = [0, 1].map(|queue| scope.spawn(move || produce(address, queue)));
        // This is the fault itself, and no wait for a condition.
        thread::sleep(STALL);
        // The cores still serve, and show nothing that is not on the disk.
        (0..2).for_each(|queue| client.assert_reads(TOPIC, queue, 0..1));
        let thawed = Instant::now();
        drop(frozen);
        for producer in producers {
            assert!(producer.join().unwrap() > thawed);
        }
    });
    (0..2).for_each(|queue| client.assert_reads(TOPIC, queue, 0..IN_FLIGHT + 1));
    assert_eq!(broker.metric("ringmq_refused_sends_total", &[]), Some(0.0));
}
