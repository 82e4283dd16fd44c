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
mod seeds;
mod workload;

use std::panic::catch_unwind;

use ringmq_engine::FlushMode;

use run::Run;
use scenario::Scenario;
use seeds::Coverage;

fn play(seed: u64) -> Coverage {
    Run::new(Scenario::from_seed(seed)).play()
}

#[test]
fn acknowledged_writes_survive_every_fault_in_order() {
    seeds::play_all(400, &run::EVENTS, play);
}

#[test]
fn a_seed_always_plays_the_same() {
    for seed in 0..10 {
        assert_eq!(play(seed), play(seed), "seed {seed}");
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
