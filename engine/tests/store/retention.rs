//! What goes when, and what a full disk does.

use std::path::Path;
use std::time::Duration;

use ringmq_engine::{Config, Retention, WriteError};
use ringmq_io::sim::{Crash, Faults};

use crate::bench::*;

const DAY: Duration = Duration::from_hours(24);
const MOMENT: Duration = Duration::from_secs(60);
const SMALL_DISK: u64 = 64 * SEGMENT;

fn with(retention: Retention) -> Bench {
    let retention = Retention {
        max_age: DAY,
        ..retention
    };
    let bench = Bench::new(Config {
        retention,
        ..small_config()
    });
    bench.policy.is_night.set(true);
    bench
}

fn set_capacity(bench: &Bench, capacity: u64) {
    bench.sim.set_faults(Faults {
        capacity,
        ..Faults::default()
    });
}

fn let_pass(bench: &mut Bench, time: Duration) {
    bench.sim.skip_time(time);
    bench.idle(MOMENT);
}

fn fill_up(bench: &mut Bench) -> WriteError {
    (0..10_000)
        .find_map(|_| bench.append(A, 4).err())
        .expect("a refusal")
}

#[test]
fn expired_messages_go_at_cleaning_time_and_metadata_and_offsets_stay() {
    let mut bench = with(Retention::default());
    bench.put("topic", "orders").unwrap();
    bench.fill(B, 5);
    bench.fill(A, 1500);
    let_pass(&mut bench, DAY - 10 * MOMENT);
    assert_eq!(bench.bounds(A), 0..1500);
    bench.fill(A, 10);
    bench.policy.is_night.set(false);
    let_pass(&mut bench, DAY / 8);
    assert_eq!(bench.bounds(A), 0..1510);
    bench.policy.is_night.set(true);
    let_pass(&mut bench, Duration::ZERO);
    assert_eq!(bench.status().counters.deleted_records, 1505);
    // Old index files go too.
    assert!(bench.sim.files(Path::new(ROOT)).len() < 10);

    for meddle in [|_: &_| {}, erase_derived_files] {
        bench = bench.restart(meddle);
        assert_eq!((bench.bounds(A), bench.bounds(B)), (1500..1510, 5..5));
        assert_eq!(
            (bench.unreadable(A), bench.damaged_segments()),
            (vec![], vec![])
        );
        assert_eq!(bench.get("topic").as_deref(), Some("orders"));
    }
    assert_eq!(bench.fill(B, 1)[0].offset.0, 5);
}

#[test]
fn needed_messages_stay_while_there_is_room_and_are_counted_when_they_go() {
    let mut bench = with(Retention::default());
    bench.policy.needed.set(Some(200));
    bench.fill(A, 1000);
    let_pass(&mut bench, 2 * DAY);
    assert!((150..=200).contains(&bench.bounds(A).start));
    assert_eq!(bench.status().counters.deleted_needed_records, 0);

    set_capacity(&bench, bench.sim.used_bytes() * 100 / 80);
    let_pass(&mut bench, Duration::ZERO);
    let start = bench.bounds(A).start;
    assert!(
        (201..500).contains(&start),
        "only as many as it takes: {start}"
    );
    assert_eq!(bench.status().counters.deleted_needed_records, start - 200);
}

#[test]
fn needed_messages_can_be_left_to_expire() {
    let mut bench = with(Retention {
        keep_needed: false,
        ..Retention::default()
    });
    bench.policy.needed.set(Some(0));
    bench.fill(A, 100);
    let_pass(&mut bench, 2 * DAY);
    assert_eq!(bench.bounds(A), 100..100);
}

#[test]
fn a_full_disk_refuses_records_serves_the_rest_and_recovers_by_itself() {
    let mut bench = with(Retention::default());
    set_capacity(&bench, SMALL_DISK);
    assert_eq!(
        fill_up(&mut bench),
        WriteError::Full("the disk is full".into())
    );
    let stored = bench.bounds(A);
    assert!(
        stored.start == 0 && stored.end * 200 > SMALL_DISK / 2,
        "{stored:?}"
    );
    for offset in 0..100 {
        bench.put("offset", &offset.to_string()).unwrap();
    }
    let mut bench = bench.restart(|_| {});
    assert!(bench.append(A, 1).is_err(), "a start gave the reserve away");
    let_pass(&mut bench, DAY / 2);
    assert!(bench.append(A, 1).is_err());
    assert_eq!(
        (bench.bounds(A), bench.unreadable(A)),
        (stored.clone(), vec![])
    );

    let_pass(&mut bench, DAY);
    assert_eq!(bench.append(A, 1).unwrap()[0].offset.0, stored.end);
    assert_eq!(bench.get("offset").as_deref(), Some("99"));
}

#[test]
fn notes_go_on_when_another_program_takes_every_free_byte() {
    let mut bench = with(Retention::default());
    bench.fill(A, 10);
    set_capacity(&bench, bench.sim.used_bytes());
    fill_up(&mut bench);
    for offset in 0..10 {
        bench.put("offset", &offset.to_string()).unwrap();
    }
    set_capacity(&bench, SMALL_DISK);
    bench.idle(Duration::from_secs(2));
    bench.append(A, 1).unwrap();
}

#[test]
fn the_size_cap_deletes_unexpired_messages_only_when_forced() {
    let capped = Retention {
        size_cap: Some(SMALL_DISK),
        ..Retention::default()
    };
    let mut bench = with(capped.clone());
    assert!(fill_up(&mut bench).to_string().contains("maxCommitLogSize"));
    bench.idle(MOMENT);
    assert_eq!(bench.bounds(A).start, 0);

    let mut bench = with(Retention {
        forced_ratio: Some(0.8),
        ..capped
    });
    for _ in 0..100 {
        bench.fill(A, 60);
        bench.idle(Duration::from_millis(100));
        assert!(bench.status().allocated_bytes <= SMALL_DISK);
    }
    let kept = bench.bounds(A);
    assert!(
        kept.start > 0 && (kept.end - kept.start) * 200 > SMALL_DISK * 2 / 5,
        "{kept:?}"
    );
}

/// Otherwise a bit flipped in the last frame would pass for a torn write, and that frame be cut.
#[test]
fn the_last_frame_is_vouched_for_although_later_ones_find_no_room() {
    let mut bench = with(Retention::default());
    bench.fill(A, 1);
    bench.idle(MOMENT);
    set_capacity(&bench, bench.sim.used_bytes());
    let last = bench.fill(A, 1)[0];
    let too_large = "x".repeat(3 * SEGMENT as usize);
    assert!(bench.put("key", &too_large).is_err());
    bench.idle(Duration::from_secs(1));
    let meddle = |sim: &_| flip(sim, last.position.0);
    let mut bench = bench.try_restart(Crash::PowerCut, meddle).unwrap();
    assert_eq!(bench.unreadable(A), [1]);
}
