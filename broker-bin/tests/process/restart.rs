//! What the broker acknowledged is there when it next starts, however it stopped.

use std::path::Path;
use std::thread;

use rustix::process::Signal;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;

use crate::support::{Broker, Ledger, SMALL_SEGMENTS, interrupt_load, report_skip};

const KILLS: u64 = 5;

fn start(data: &Path, flush_mode: &str) -> Broker {
    Broker::start(
        data,
        &[SMALL_SEGMENTS, ["--flushDiskType", flush_mode]].concat(),
    )
}

/// Each round starts on what the round before left, so recovery is tested on its own output.
fn survive(rounds: u64, mut start: impl FnMut(u64) -> Broker, stop: impl Fn(Broker)) {
    let mut ledger = Ledger::default();
    for round in 0..rounds {
        let broker = start(round);
        ledger.verify(&broker);
        interrupt_load(broker, &mut ledger, round, &stop);
    }
    ledger.verify(&start(rounds));
}

fn kill(broker: Broker) {
    let finished = broker.stop(Signal::KILL);
    assert_eq!(
        finished.status.code(),
        None,
        "it ended before the kill: {finished:?}"
    );
}

#[test]
fn kills_under_load_lose_nothing_acknowledged_with_sync_flush() {
    let data = TempDir::new().unwrap();
    survive(KILLS, |_| start(data.path(), "SYNC_FLUSH"), kill);
}

#[test]
fn kills_under_load_lose_nothing_acknowledged_with_async_flush() {
    let data = TempDir::new().unwrap();
    survive(KILLS, |_| start(data.path(), "ASYNC_FLUSH"), kill);
}

#[test]
fn sigterm_under_load_exits_with_zero_and_keeps_everything() {
    let data = TempDir::new().unwrap();
    let mode = |round| {
        if round == 0 {
            "ASYNC_FLUSH"
        } else {
            "SYNC_FLUSH"
        }
    };
    survive(
        2,
        |round| start(data.path(), mode(round)),
        Broker::terminate,
    );
}

#[test]
fn a_store_reopens_on_fewer_cores_and_on_more() {
    let all = sched_getaffinity(None).unwrap();
    if all.count() < 2 {
        return report_skip("it needs two CPUs");
    }
    let mut one = CpuSet::new();
    one.set((0..CpuSet::MAX_CPU).rfind(|&cpu| all.is_set(cpu)).unwrap());

    let data = TempDir::new().unwrap();
    let start_on_alternate_masks = |round| {
        let mask = if round % 2 == 0 { all } else { one };
        // A child inherits the mask of the thread that starts it.
        let pinned_start = || {
            sched_setaffinity(None, &mask).unwrap();
            start(data.path(), "SYNC_FLUSH")
        };
        thread::scope(|scope| scope.spawn(pinned_start).join().unwrap())
    };
    survive(3, start_on_alternate_masks, kill);
}
