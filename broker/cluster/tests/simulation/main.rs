//! Runs three real brokers, with their nodes and controllers, on simulated machines and a simulated
//! network. Only consensus is a model: one register, whose requests and news are late or lost.
//!
//! `SIM_SEEDS=10000` runs more seeds, and `SIM_SEEDS=17..18` replays one, with its log.

mod clients;
mod faults;
mod host;
mod known_faults;
mod voters;
mod world;

// The single-node simulation uses the rest of these.
#[allow(dead_code)]
#[path = "../../../tests/simulation/machine.rs"]
mod machine;
#[allow(dead_code)]
#[path = "../../../tests/simulation/message.rs"]
mod message;
#[allow(dead_code)]
#[path = "../../../tests/simulation/scenario.rs"]
mod scenario;
#[path = "../../../tests/simulation/seeds.rs"]
mod seeds;

use std::panic::catch_unwind;

use faults::{EVENTS, play};
use scenario::Scenario;

#[test]
fn acknowledged_writes_survive_every_fault_on_three_nodes() {
    seeds::play_all(40, &EVENTS, |seed| play(Scenario::from_seed(seed)));
}

#[test]
fn a_seed_always_plays_the_same() {
    assert_eq!(play(Scenario::from_seed(3)), play(Scenario::from_seed(3)));
}

#[test]
fn the_model_notices_disks_that_ignore_syncs() {
    let is_caught = |seed| {
        let mut scenario = Scenario::from_seed(seed);
        (scenario.config.flush, scenario.ignores_syncs) = (ringmq_engine::FlushMode::Sync, true);
        catch_unwind(|| play(scenario)).is_err()
    };
    assert!((0..20).any(is_caught));
}
