//! Damage costs only what it touches, and never passes in silence.

use std::time::Duration;

use bytes::Bytes;
use ringmq_engine::{Config, DamageKind, OpenError, Placement, QueueOffset, ReadError};
use ringmq_io::sim::{Crash, Sim};
use ringmq_io::{Io, block_on};

use crate::bench::*;

fn offsets_in_segment(placements: &[Placement], segment: u64) -> Vec<u64> {
    let inside = placements
        .iter()
        .filter(|at| at.position.0 / SEGMENT == segment);
    inside.map(|at| at.offset.0).collect()
}

fn put_back(sim: &Sim, position: u64, bytes: Vec<u8>) {
    let restored = block_on(&mut sim.driver(), async |disk| {
        let file = disk.create(&locate(position).0).await?;
        disk.write(&file, 0, Bytes::from(bytes)).await
    });
    restored.unwrap();
}

fn with_scrub() -> Config {
    Config {
        scrub_rate: 1 << 20,
        ..small_config()
    }
}

#[test]
fn any_flipped_bit_costs_at_most_its_own_message() {
    let build = || {
        let mut bench = Bench::new(small_config());
        bench.put("topic", "orders").unwrap();
        let placements = bench.append(A, 2).unwrap();
        (bench, placements)
    };
    let (bench, placements) = build();
    for position in 0..bench.store.position().0 {
        let mut bench = build().0.restart(|sim| flip(sim, position));
        let hit = placements
            .iter()
            .filter(|at| (at.position.0..at.position.0 + 200).contains(&position));
        assert_eq!(bench.bounds(A), 0..2, "byte {position}");
        assert_eq!(
            bench.unreadable(A),
            Vec::from_iter(hit.map(|at| at.offset.0)),
            "byte {position}"
        );
        assert_eq!(
            bench.get("topic").as_deref(),
            Some("orders"),
            "byte {position}"
        );
    }
}

#[test]
fn readers_get_what_precedes_the_damage_and_then_wait_at_it() {
    let mut bench = Bench::new(small_config());
    let damaged = bench.fill(A, 100)[53].position.0;
    flip(&bench.sim, damaged + 7);
    assert_eq!(bench.read(A, 50), Ok((vec![50, 51, 52], 53)));
    let segment = format!("commitlog/0/{:020}", damaged / SEGMENT * SEGMENT);
    assert_eq!(bench.read(A, 53), Err(ReadError::Damaged { segment }));
    assert_eq!(bench.unreadable(A), [53]);
    assert_eq!(bench.damaged_segments(), [locate(damaged).0]);
}

#[test]
fn an_unreadable_sector_costs_only_the_messages_on_it() {
    let mut bench = Bench::new(small_config());
    let placements = bench.fill(A, 100);
    let sector = placements[41].position.0 / 512;
    let (segment, byte) = locate(sector * 512);
    let mut bench = bench.restart(|sim| sim.make_unreadable(&segment, byte as u64));
    let is_hit =
        |at: &&Placement| (at.position.0 / 512..=(at.position.0 + 199) / 512).contains(&sector);
    assert_eq!(
        bench.unreadable(A),
        Vec::from_iter(placements.iter().filter(is_hit).map(|at| at.offset.0))
    );
}

#[test]
fn the_scrub_finds_damage_that_nobody_has_read() {
    let mut bench = Bench::new(with_scrub());
    let damaged = bench.fill(A, 100)[20].position.0;
    let mut bench = bench.restart(|sim| flip(sim, damaged));
    assert!(bench.damaged_segments().is_empty());
    bench.idle(Duration::from_secs(5));
    assert_eq!(bench.damaged_segments(), [locate(damaged).0]);
}

#[test]
fn a_missing_segment_is_damage_and_not_an_empty_queue() {
    for (segment, keeps_index) in [(0, true), (0, false), (1, true), (1, false)] {
        let mut bench = Bench::new(with_scrub());
        bench.put("topic", "orders").unwrap();
        let (early, others) = (bench.fill(B, 40), bench.fill(A, 200));
        let mut bench = bench.restart(|sim| {
            sim.erase(&locate(segment * SEGMENT).0);
            if !keeps_index {
                erase_derived_files(sim);
            }
        });
        assert_eq!(bench.damaged_segments(), [locate(segment * SEGMENT).0]);
        assert_eq!((bench.bounds(A), bench.bounds(B)), (0..200, 0..40));
        assert_eq!(bench.unreadable(A), offsets_in_segment(&others, segment));
        assert_eq!(bench.unreadable(B), offsets_in_segment(&early, segment));
        assert_eq!(bench.get("topic").as_deref(), Some("orders"));
    }
}

#[test]
fn a_segment_that_is_put_back_is_read_again() {
    let mut bench = Bench::new(with_scrub());
    bench.fill(A, 200);
    let backup = bench.sim.content(&locate(SEGMENT).0);
    let mut bench = bench.restart(|sim| {
        sim.erase(&locate(SEGMENT).0);
        erase_derived_files(sim);
    });
    assert!(!bench.unreadable(A).is_empty());
    bench.idle(Duration::from_secs(60));
    let mut bench = bench.restart(|sim| put_back(sim, SEGMENT, backup));
    bench.idle(Duration::from_secs(5));
    assert_eq!(
        (bench.unreadable(A), bench.damaged_segments()),
        (vec![], vec![])
    );
}

#[test]
fn losing_the_newest_segment_is_reported_and_its_positions_are_not_used_again() {
    let mut bench = Bench::new(small_config());
    let last = bench.fill(A, 80)[79].position.0;
    bench.idle(Duration::from_secs(1));
    let backup = bench.sim.content(&locate(last).0);
    let mut bench = bench.restart(|sim| {
        sim.erase(&locate(last).0);
        erase_derived_files(sim);
    });
    assert_eq!(bench.damaged_segments(), [locate(last).0]);
    assert!(bench.fill(A, 1)[0].position.0 / SEGMENT > last / SEGMENT);

    // Both segments now hold a message for one offset, and neither may hide the other.
    bench.idle(Duration::from_secs(60));
    let opened = bench.try_restart(Crash::Kill, |sim| put_back(sim, last, backup));
    assert!(matches!(opened, Err(OpenError::Conflict { queue: A, .. })));
}

#[test]
fn a_survey_lists_what_is_lost_and_readers_skip_it_once_it_is_given_up() {
    let mut bench = Bench::new(small_config());
    let placements = bench.fill(A, 200);
    let mut bench = bench.restart(|sim| {
        flip(sim, placements[3].position.0);
        sim.erase(&locate(2 * SEGMENT).0);
    });
    let before = all_files(&bench.sim);
    let findings = bench.survey().findings;
    assert_eq!(all_files(&bench.sim), before);
    let missing = offsets_in_segment(&placements, 2);
    let missing = QueueOffset(missing[0])..QueueOffset(missing[missing.len() - 1] + 1);
    let found: Vec<_> = findings.iter().map(|f| (f.kind, f.lost.clone())).collect();
    let flipped = vec![(A, QueueOffset(3)..QueueOffset(4))];
    assert_eq!(
        found,
        [
            (DamageKind::Record, flipped),
            (DamageKind::Frames, vec![(A, missing.clone())])
        ]
    );

    for finding in &findings {
        bench
            .store
            .give_up(&finding.stretch, bench.io.now().instant)
            .unwrap();
    }
    bench.commit_changes().unwrap();
    for meddle in [|_: &Sim| {}, erase_derived_files] {
        bench = bench.restart(meddle);
        let (mut next, mut read) = (0, Vec::new());
        while next < 200 {
            let (numbers, after) = bench.read(A, next).unwrap();
            read.extend(numbers);
            next = after;
        }
        assert_eq!(
            read,
            Vec::from_iter((0..200).filter(|&n| n != 3 && !missing.contains(&QueueOffset(n))))
        );
        assert!(bench.damaged_segments().is_empty() && bench.survey().findings.is_empty());
    }
}
