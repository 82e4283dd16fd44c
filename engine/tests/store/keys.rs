//! Finding records by key.

use std::ops::RangeInclusive;
use std::time::Duration;

use ringmq_engine::{Config, KeyHash, LookUp, ReadLimit, Tuning};
use ringmq_io::UnixMillis;

use crate::bench::{A, Bench, KEYS, erase_derived_files, number_in, small_config};

const ALWAYS: RangeInclusive<UnixMillis> = UnixMillis(0)..=UnixMillis(u64::MAX);

/// One bucket, which fills many summaries.
fn bench() -> Bench {
    let config = small_config();
    let tuning = Tuning {
        key_buckets: 1,
        ..config.tuning
    };
    Bench {
        gives_keys: true,
        ..Bench::new(Config { tuning, ..config })
    }
}

fn find(
    bench: &mut Bench,
    key: u64,
    times: RangeInclusive<UnixMillis>,
    records: usize,
) -> Vec<u64> {
    let limit = ReadLimit {
        records,
        bytes: 1 << 20,
    };
    let found = bench.look_up(LookUp::Key(KeyHash(key), times, limit));
    (found.records.iter().map(|record| record.read(number_in))).collect()
}

#[test]
fn the_newest_records_of_the_asked_time_are_found_from_the_disk_and_after_a_rebuild() {
    let mut bench = bench();
    bench.fill(A, 25 * KEYS);
    bench.idle(Duration::from_secs(1));
    let times = Vec::from_iter(bench.fill(A, 2 * KEYS).iter().map(|placed| placed.time));
    bench.idle(Duration::from_secs(1));
    bench.fill(A, KEYS);
    for meddle in [|_: &_| {}, erase_derived_files] {
        bench = bench.restart(meddle);
        let with_key = |rounds: &[u64]| Vec::from_iter(rounds.iter().map(|round| round * KEYS + 7));
        assert_eq!(find(&mut bench, 7, ALWAYS, 2), with_key(&[27, 26]));
        assert_eq!(
            find(&mut bench, 7, times[0]..=times[times.len() - 1], 9),
            with_key(&[26, 25])
        );
        assert_eq!(find(&mut bench, 7, ALWAYS, 99).len(), 28);
        assert_eq!(find(&mut bench, KEYS, ALWAYS, 99), []);
    }
}

#[test]
fn what_retention_has_deleted_is_not_found_and_is_no_damage() {
    let mut bench = bench();
    bench.policy.is_night.set(true);
    bench.fill(A, 15 * KEYS);
    bench.sim.skip_time(Duration::from_hours(100));
    bench.idle(Duration::from_secs(60));
    bench.fill(A, KEYS);
    assert_eq!(find(&mut bench, 7, ALWAYS, 99), [15 * KEYS + 7]);
    assert_eq!(bench.status().counters.reindexes, 0);
}
