//! Records that wait for their time, or for their owner's word.

use std::time::Duration;

use ringmq_engine::{
    Config, HeldKey, LookUp, QueueOffset, ReadLimit, Record, RecordKind, Retention, SettleError,
    Settlement, Tuning, Verdict, WriteError,
};
use ringmq_io::{Io, UnixMillis};

use crate::bench::{A, B, Bench, body, erase_derived_files, flip, record, small_config};

const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_hours(24);

fn bench() -> Bench {
    let config = small_config();
    let bench = Bench::new(Config {
        retention: Retention {
            max_age: DAY,
            size_cap: Some(1 << 20),
            ..Retention::default()
        },
        tuning: Tuning {
            held_run_len: 8,
            ..config.tuning
        },
        ..config
    });
    bench.policy.is_night.set(true);
    bench
}

impl Bench {
    /// Holds the message that belongs at `offset` of queue [`A`].
    fn try_hold(&mut self, offset: u64, due: UnixMillis) -> Result<HeldKey, WriteError> {
        let now = self.sim.now().instant;
        let ticket = self
            .store
            .hold(A, RecordKind(1), record(offset, false), due, now)?;
        let id = self.outcome(&ticket)?[0].position;
        Ok(HeldKey { due, id })
    }

    fn hold(&mut self, offset: u64, delay: Duration) -> HeldKey {
        (self.try_hold(offset, self.sim.now().unix + delay)).unwrap()
    }

    fn settle(&mut self, key: HeldKey, verdict: Verdict) -> Result<(), SettleError> {
        let is_meant = Box::new(|_: &[u8]| true);
        self.store.settle(
            Settlement {
                key,
                verdict,
                is_meant,
            },
            0,
            self.io.now().instant,
        )?;
        self.run_until(|store| store.next_settled()).1
    }

    fn let_pass(&mut self, time: Duration) {
        self.sim.skip_time(time);
        self.idle(30 * SECOND);
    }

    /// Also checks that each is where it belongs.
    fn delivered(&mut self) -> u64 {
        assert_eq!(self.unreadable(A), []);
        self.bounds(A).end
    }
}

#[test]
fn timers_fire_once_and_in_order_of_time_through_restarts() {
    let (mut bench, mut order) = (bench(), Vec::from_iter(0..100));
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let start = bench.sim.now().unix;
    for offset in order {
        let due = start + Duration::from_mins(offset + 1);
        bench.try_hold(offset, due).unwrap();
    }
    assert_eq!(bench.delivered(), 0);
    bench.let_pass(Duration::from_mins(40));
    let mut bench = bench.restart(|_| {});
    assert_eq!(bench.delivered(), 40);
    let mut bench = bench.restart(erase_derived_files);
    bench.let_pass(Duration::from_mins(100));
    assert_eq!(bench.delivered(), 100);
}

#[test]
fn a_timer_fires_within_a_millisecond_or_two() {
    let mut bench = bench();
    let key = bench.hold(0, Duration::from_millis(1234));
    bench.run_until(|store| (store.bounds(A).end.0 > 0).then_some(()));
    let now = bench.sim.now().unix;
    assert!(
        (key.due.0..=key.due.0 + 2).contains(&now.0),
        "{now:?} for {key:?}"
    );
}

#[test]
fn a_long_timer_among_short_ones_comes_whole() {
    let (mut bench, long) = (
        bench(),
        Vec::from_iter((0..20_000).map(|at| (at % 251) as u8)),
    );
    let (now, due) = (bench.sim.now().instant, bench.sim.now().unix + DAY / 2);
    let records = [&body(0), &long, &body(2)].map(|bytes| Record {
        bytes: bytes[..].into(),
        ..record(0, true)
    });
    let tickets = records.map(|record| bench.store.hold(A, RecordKind(1), record, due, now));
    bench.outcome(tickets[2].as_ref().unwrap()).unwrap();
    let mut bench = bench.restart(erase_derived_files);
    bench.let_pass(DAY / 2);
    let all = ReadLimit {
        records: 3,
        bytes: 1 << 20,
    };
    let runs = bench.store.read(A, QueueOffset(0), all, &()).unwrap().runs;
    let read = runs.iter().flat_map(|run| run.read(<[u8]>::to_vec));
    assert!(read.eq([body(0), long, body(2)].concat()));
}

#[test]
fn cold_timers_are_fetched_before_they_are_due() {
    let reads_while_firing = |evictions: &[u32]| {
        let mut bench = bench();
        // One that fires in the meantime must not put the others off.
        bench.hold(0, 45 * SECOND);
        let due = bench.sim.now().unix + 60 * SECOND;
        for offset in 1..200 {
            bench.try_hold(offset, due).unwrap();
        }
        for &seconds_before in evictions {
            bench.idle(due - bench.sim.now().unix - seconds_before * SECOND);
            bench.sim.evict(1.0);
        }
        bench.idle(due - bench.sim.now().unix - 2 * SECOND);
        let before = bench.sim.struck().fetches;
        bench.run_until(|store| (store.bounds(A).end.0 == 200).then_some(()));
        (before, bench.sim.struck().fetches - before)
    };
    assert_eq!(reads_while_firing(&[]), (0, 0));
    // The second eviction takes back what has been fetched.
    for evictions in [&[55][..], &[55, 20]] {
        let (before, during) = reads_while_firing(evictions);
        assert!((1..100).contains(&before), "{before} fetches");
        assert_eq!(during, 0, "{evictions:?}");
    }
}

#[test]
fn timers_keep_their_time_after_the_clock_has_been_far_ahead() {
    let mut bench = bench();
    for offset in 0..10 {
        bench.hold(offset, DAY / 2);
    }
    bench.sim.set_clock_ahead(DAY * 3 / 4);
    bench.idle(2 * SECOND);
    bench.sim.set_clock_ahead(Duration::ZERO);
    for offset in 10..20 {
        bench.hold(offset, 100 * SECOND);
    }
    let mut bench = bench.restart(erase_derived_files);
    assert_eq!(bench.delivered(), 10);
    bench.let_pass(100 * SECOND);
    assert_eq!(bench.delivered(), 20);
}

#[test]
fn held_records_outlive_retention_under_their_first_keys() {
    let mut bench = bench();
    let keys = Vec::from_iter((0..20).map(|offset| bench.hold(offset + 1, 30 * DAY)));
    let half = bench.try_hold(0, HeldKey::NEVER).unwrap();
    bench.settle(half, Verdict::Renew(3)).unwrap();
    for _ in 0..3 {
        bench.fill(B, 200);
        bench.let_pass(2 * DAY);
    }
    assert!(bench.bounds(B).start > 550);
    assert!(bench.status().counters.carried_records >= 2 * 21);

    let mut bench = bench.restart(erase_derived_files);
    let halves = HeldKey::all_due(HeldKey::NEVER..=HeldKey::NEVER);
    let found = bench.look_up(LookUp::Held(halves, ReadLimit::ONE));
    assert_eq!(found.held, [(half, 3)]);
    bench.settle(half, Verdict::Release).unwrap();
    bench.settle(keys[19], Verdict::Discard).unwrap();
    assert_eq!(
        bench.settle(half, Verdict::Release),
        Err(SettleError::NotHeld)
    );
    assert_eq!(bench.delivered(), 1);
    bench.let_pass(30 * DAY);
    assert_eq!(bench.delivered(), 20);
}

#[test]
fn segments_that_are_mostly_held_are_not_copied_for_nothing() {
    let mut bench = bench();
    for offset in 0..200 {
        bench.hold(offset, 30 * DAY);
    }
    bench.let_pass(2 * DAY);
    assert!(bench.status().counters.carried_records < 100);
}

#[test]
fn held_records_take_at_most_a_quarter_of_the_room() {
    let mut bench = bench();
    let mut tries = (0..2000).map(|offset| bench.try_hold(offset, HeldKey::NEVER));
    let held = tries.position(|result| result.is_err()).unwrap();
    assert!((700..=(1 << 18) / 200).contains(&held), "{held}");
    bench.append(B, 1).unwrap();
}

#[test]
fn a_damaged_timer_holds_up_no_other_and_fires_once_it_is_restored() {
    let mut bench = bench();
    let (damaged, _) = (bench.hold(1, 60 * SECOND), bench.hold(0, 61 * SECOND));
    let mut bench = bench.restart(|sim| flip(sim, damaged.id.0));
    bench.let_pass(60 * SECOND);
    assert_eq!((bench.delivered(), bench.damaged_segments().len()), (1, 1));
    let mut bench = bench.restart(|sim| flip(sim, damaged.id.0));
    bench.let_pass(60 * SECOND);
    assert_eq!(bench.delivered(), 2);
}
