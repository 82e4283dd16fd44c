//! Runs the real cores, shards and engine on a simulated machine, and checks them against a model.
//!
//! `SIM_SEEDS=100000` runs more seeds, and `SIM_SEEDS=17..18` replays one, with its log.

mod audit;
mod held;
mod leases;
mod machine;
mod message;
mod model;
mod run;
mod scenario;
mod workload;

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use ringmq_engine::FlushMode;
use run::{Coverage, Run};
use scenario::Scenario;

const MAX_FAILURES: usize = 10;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIM_SEEDS") else {
        return 0..400;
    };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().expect("a first seed")..end.parse().expect("a number of seeds")
}

/// `None` if the seed breaks a promise, which its panic has printed.
fn run_seed(seed: u64) -> Option<Coverage> {
    let outcome = catch_unwind(|| Run::new(Scenario::from_seed(seed)).play());
    outcome
        .inspect_err(|_| println!("replay with SIM_SEEDS={seed}..{}", seed + 1))
        .ok()
}

#[test]
fn acknowledged_writes_survive_every_fault_in_order() {
    if seeds().count() == 1 {
        tracing_subscriber::fmt()
            .without_time()
            .with_test_writer()
            .init();
        println!("{:#?}", Scenario::from_seed(seeds().start));
    }
    let threads = thread::available_parallelism().unwrap().get();
    let (total, failures) = (Mutex::new(Coverage::new()), AtomicUsize::new(0));
    let run_share = |first| {
        let share = seeds().skip(first).step_by(threads);
        for seed in share.take_while(|_| failures.load(Relaxed) < MAX_FAILURES) {
            let coverage = run_seed(seed);
            failures.fetch_add(coverage.is_none().into(), Relaxed);
            for (event, count) in coverage.into_iter().flatten() {
                *total.lock().unwrap().entry(event).or_default() += count;
            }
        }
    };
    thread::scope(|scope| {
        for first in 0..threads {
            scope.spawn(move || run_share(first));
        }
    });
    assert_eq!(failures.into_inner(), 0, "seeds failed");
    let total = total.into_inner().unwrap();
    println!("{} seeds: {total:#?}", seeds().count());
    if seeds().count() >= 400 {
        let missed: Vec<_> = run::EVENTS
            .iter()
            .filter(|event| total[*event] == 0)
            .collect();
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

#[test]
fn a_seed_always_plays_the_same() {
    for seed in 0..10 {
        assert_eq!(run_seed(seed), run_seed(seed), "seed {seed}");
    }
}

/// `tests/mutants` does the same by changing the code.
#[test]
fn the_model_notices_a_disk_that_ignores_syncs() {
    let is_caught = |seed| {
        let mut scenario = Scenario::from_seed(seed);
        (scenario.config.flush, scenario.ignores_syncs) = (FlushMode::Sync, true);
        catch_unwind(|| Run::new(scenario).play()).is_err()
    };
    assert!((0..20).filter(|&seed| is_caught(seed)).count() >= 10);
}
