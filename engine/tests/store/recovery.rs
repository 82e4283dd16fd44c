//! Starting again after a crash.

use std::path::Path;
use std::time::Duration;

use ringmq_engine::{Config, FlushMode, OpenError, WriteError};
use ringmq_io::sim::{Crash, Faults};
use ringmq_io::{Disk, block_on};

use crate::bench::*;

#[test]
fn a_torn_frame_is_cut_whole_and_saved_aside() {
    let mut bench = Bench::new(small_config());
    bench.fill(A, 5);
    let torn = bench.append(A, 3).unwrap()[2].position;
    let mut bench = bench
        .try_restart(Crash::Kill, |sim| flip(sim, torn.0))
        .unwrap();
    assert_eq!(bench.bounds(A), 0..5);
    let saved = bench.sim.files(&Path::new(ROOT).join("torn"));
    let saved = bench.sim.content(&saved[0]);
    assert!(saved.windows(200).any(|bytes| bytes == body(5)));

    bench.fill(A, 1);
    let mut bench = bench.restart(erase_derived_files);
    assert_eq!((bench.bounds(A), bench.unreadable(A)), (0..6, vec![]));
    assert!(bench.damaged_segments().is_empty());
}

#[test]
fn a_restart_reads_no_more_of_a_larger_store() {
    let reads_besides_segments = |messages| {
        let mut bench = Bench::new(small_config());
        bench.fill(A, messages);
        bench.idle(Duration::from_secs(60));
        let (sim, mut before) = (bench.sim.clone(), 0);
        let bench = bench.restart(|sim| before = sim.struck().operations);
        assert_eq!(bench.bounds(A), 0..messages);
        // Each file is opened and mapped.
        sim.struck().operations - before - 2 * sim.files(Path::new(ROOT)).len() as u64
    };
    let (small, large) = (reads_besides_segments(100), reads_besides_segments(10_000));
    assert!(large < 2 * small, "{small} and {large}");
}

#[test]
fn the_log_alone_gives_the_same_queues_and_metadata() {
    let mut bench = Bench::new(small_config());
    bench.put("kept", "old").unwrap();
    bench.put("gone", "old").unwrap();
    bench.fill(A, 1300);
    bench.put("kept", "new").unwrap();
    bench
        .store
        .delete(b"gone", bench.sim.now().instant)
        .unwrap();
    bench.fill(B, 7);
    let mut bench = bench.restart(erase_derived_files);
    assert_eq!((bench.bounds(A), bench.bounds(B)), (0..1300, 0..7));
    assert_eq!(
        (bench.get("kept"), bench.get("gone")),
        (Some("new".into()), None)
    );
    assert_eq!((bench.unreadable(A), bench.unreadable(B)), (vec![], vec![]));
}

#[test]
fn a_damaged_index_is_rebuilt_while_the_store_serves() {
    let mut bench = Bench::new(small_config());
    bench.fill(A, 300);
    let mut bench = bench.restart(|sim| {
        let files = sim.files(&Path::new(ROOT).join("consumequeue"));
        sim.alter(&files[0], |bytes| bytes[9] ^= 1);
    });
    assert!(bench.read(A, 0).is_err());
    bench.fill(A, 50);
    assert_eq!((bench.bounds(A), bench.unreadable(A)), (0..350, vec![]));
    assert_eq!(bench.status().counters.reindexes, 1);
}

#[test]
fn a_failed_sync_is_never_retried_into_success() {
    let mut bench = Bench::new(small_config());
    bench.fill(A, 3);
    bench.idle(Duration::from_secs(1));
    bench.sim.set_faults(Faults {
        sync_error: 1.0,
        ..Faults::default()
    });
    assert!(matches!(bench.append(A, 1), Err(WriteError::Failed(_))));
    bench.sim.set_faults(Faults::default());
    bench.idle(Duration::from_secs(60));
    assert!(matches!(bench.append(A, 1), Err(WriteError::Failed(_))));
    assert!(matches!(
        bench.status().refusal,
        Some(WriteError::Failed(_))
    ));
    assert_eq!(bench.read(A, 0), Ok((vec![0, 1, 2], 3)));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let mut bench = Bench::new(small_config());
    bench.fill(A, 3);
    let (sim, mut before) = (bench.sim.clone(), Vec::new());
    let opened = bench.try_restart(Crash::Kill, |sim| {
        let mark = Path::new(ROOT).join("commitlog/format-99");
        block_on(&mut sim.driver(), async |disk: &Disk| {
            disk.create(&mark).await
        })
        .unwrap();
        before = all_files(sim);
    });
    assert!(matches!(
        opened,
        Err(OpenError::NewerFormat { found: 99, .. })
    ));
    assert_eq!(all_files(&sim), before);
}

#[test]
fn a_shard_without_its_folder_is_not_taken_for_a_new_one() {
    let erase = |sim: &ringmq_io::sim::Sim| sim.erase(&Path::new(ROOT).join("commitlog/0"));
    let opened = Bench::new(small_config()).try_restart(Crash::Kill, erase);
    assert!(matches!(opened, Err(OpenError::MissingShard { .. })));
}

#[test]
fn a_store_without_its_log_is_not_taken_for_a_new_one() {
    let erase = |sim: &ringmq_io::sim::Sim| sim.erase(&Path::new(ROOT).join("commitlog"));
    let opened = Bench::new(small_config()).try_restart(Crash::Kill, erase);
    assert!(matches!(opened, Err(OpenError::MissingLog { .. })));
}

#[test]
fn an_unsynced_log_goes_to_the_disk_in_steps() {
    let interval = Duration::from_hours(1);
    let mut bench = Bench::new(Config {
        flush: FlushMode::Async { interval },
        ..Config::default()
    });
    // About 2.3 MiB.
    for _ in 0..100 {
        bench.append(A, 100).unwrap();
    }
    let steps = bench.sim.struck().writebacks;
    assert!((3..=5).contains(&steps), "{steps} steps");
}
