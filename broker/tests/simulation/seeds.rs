//! Plays many seeds on all cores.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// How often each event happened.
pub type Coverage = BTreeMap<&'static str, u64>;

const MAX_FAILURES: usize = 10;

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("SIM_SEEDS") else {
        return 0..usual;
    };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().expect("a first seed")..end.parse().expect("a number of seeds")
}

/// The `usual` number of seeds, or more, must reach each of `events`.
pub fn play_all(
    usual: u64,
    events: &[&str],
    play: impl Fn(u64) -> Coverage + Sync + RefUnwindSafe,
) {
    let seeds = seeds(usual);
    let count = seeds.end - seeds.start;
    if count == 1 {
        tracing_subscriber::fmt()
            .without_time()
            .with_test_writer()
            .init();
        println!("{:#?}", crate::scenario::Scenario::from_seed(seeds.start));
    }
    let threads = thread::available_parallelism().unwrap().get();
    let (total, failures) = (Mutex::new(Coverage::new()), AtomicUsize::new(0));
    let play_share = |first| {
        let share = seeds.clone().skip(first).step_by(threads);
        for seed in share.take_while(|_| failures.load(Relaxed) < MAX_FAILURES) {
            // The panic has said which promise is broken.
            let coverage = catch_unwind(|| play(seed)).inspect_err(|_| {
                println!("replay with SIM_SEEDS={seed}..{}", seed + 1);
                failures.fetch_add(1, Relaxed);
            });
            for (event, count) in coverage.into_iter().flatten() {
                *total.lock().unwrap().entry(event).or_default() += count;
            }
        }
    };
    thread::scope(|scope| {
        for first in 0..threads {
            scope.spawn(move || play_share(first));
        }
    });
    assert_eq!(failures.into_inner(), 0, "seeds failed");
    let total = total.into_inner().unwrap();
    println!("{count} seeds: {total:#?}");
    let missed = Vec::from_iter(
        events
            .iter()
            .filter(|event| total.get(*event).is_none_or(|&count| count == 0)),
    );
    assert!(
        count < usual || missed.is_empty(),
        "no seed reached {missed:?}"
    );
}
