//! One seed's story: several lives of the process, each ended by a crash or a clean stop.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use ringmq_broker::{Reply, Request};
use ringmq_engine::{QueueId, QueueOffset};
use ringmq_io::sim::{Crash, Faults, Sim};

use crate::audit::audit;
use crate::held::LONGEST_DELAY;
use crate::leases::LONGEST_LEASE;
use crate::machine::{Crashed, Machine, ROOT};
use crate::message;
use crate::model::Model;
use crate::scenario::{FLUSH_INTERVAL, MAX_AGE, Scenario};
use crate::seeds::Coverage;
use crate::workload::Workload;

pub const EVENTS: [&str; 21] = [
    "acknowledged messages",
    "disk operations",
    "kills",
    "power cuts",
    "clean stops",
    "crashes in recovery",
    "short transfers",
    "read errors",
    "write errors",
    "failed syncs",
    "hung syncs",
    "failed renames and allocations",
    "sends refused as full",
    "bits flipped in the log",
    "messages found damaged",
    "derived files harmed",
    "indexes rebuilt while serving",
    "messages deleted by retention",
    "cold reads",
    "timers fired",
    "held messages copied forward",
];

pub struct Run {
    scenario: Scenario,
    sim: Sim,
    random: Rng,
    model: Model,
    damaged: BTreeSet<(QueueId, QueueOffset)>,
    coverage: Coverage,
}

impl Run {
    pub fn new(scenario: Scenario) -> Self {
        Self {
            sim: Sim::new(scenario.seed),
            random: Rng::with_seed(scenario.seed ^ 0x5eed),
            scenario,
            model: Model::default(),
            damaged: BTreeSet::new(),
            coverage: EVENTS.map(|event| (event, 0)).into(),
        }
    }

    pub fn play(mut self) -> Coverage {
        message::forget_releases();
        let lives = self.random.u32(2..6);
        for life in 0..=lives {
            let machine = self.boot();
            let Self {
                scenario,
                sim,
                random,
                model,
                damaged,
                coverage,
            } = &mut self;
            model.forget_unpromised();
            let mut clients = Workload::new(machine, model, scenario, sim, random, life);
            audit(&mut clients, damaged);
            let flips = coverage["bits flipped in the log"];
            assert!(
                damaged.len() as u64 <= flips,
                "{flips} flipped bits damaged {damaged:?}"
            );
            if life < lives {
                live(&mut clients, coverage);
            } else {
                recover_by_itself(&mut clients);
                deliver_all(&mut clients, damaged, flips);
                count_store_events(&mut clients, coverage).unwrap();
            }
            add(coverage, "acknowledged messages", clients.acknowledged);
            add(coverage, "sends refused as full", clients.refused_as_full);
        }
        let struck = self.sim.struck();
        self.coverage.extend([
            ("disk operations", struck.operations),
            ("kills", struck.kills),
            ("power cuts", struck.power_cuts),
            ("short transfers", struck.short_transfers),
            ("read errors", struck.read_errors),
            ("write errors", struck.write_errors),
            ("failed syncs", struck.sync_errors),
            ("hung syncs", struck.hangs),
            ("failed renames and allocations", struck.name_errors),
            ("messages found damaged", self.damaged.len() as u64),
        ]);
        self.coverage
    }

    /// Starts the process, on any number of cores, after some starts that fail or crash.
    fn boot(&mut self) -> Machine {
        let Self {
            scenario,
            sim,
            random,
            ..
        } = self;
        if random.u8(..4) == 0 {
            add(
                &mut self.coverage,
                "derived files harmed",
                harm_derived_files(sim, random),
            );
        }
        while random.u8(..3) == 0 {
            let crash = any_crash(random);
            sim.set_faults(scenario.faulty_disk(random));
            sim.plan_crash(Some((random.u64(1..150), crash)));
            let before = crashes(sim);
            drop(Machine::boot(sim, random.u16(1..=3), &scenario.config));
            add(
                &mut self.coverage,
                "crashes in recovery",
                crashes(sim) - before,
            );
            sim.crash(crash);
        }
        sim.set_faults(scenario.sound_disk());
        Machine::boot(sim, random.u16(1..=3), &scenario.config).unwrap()
    }
}

fn add(coverage: &mut Coverage, event: &'static str, count: u64) {
    *coverage.get_mut(event).expect("a listed event") += count;
}

fn any_crash(random: &mut Rng) -> Crash {
    [Crash::Kill, Crash::PowerCut][random.usize(..2)]
}

fn crashes(sim: &Sim) -> u64 {
    sim.struck().kills + sim.struck().power_cuts
}

/// Works on a faulty disk until the process ends, and settles what must have survived that.
fn live(clients: &mut Workload, coverage: &mut Coverage) {
    let (sim, crash) = (clients.sim, any_crash(clients.random));
    let before = sim.struck();
    if clients.random.u8(..3) > 0 {
        sim.plan_crash(Some((clients.random.u64(1..1200), crash)));
    }
    let ended = work(clients, coverage).and_then(|()| stop(clients, coverage));
    if ended.is_ok() {
        sim.crash(crash);
    }
    // ASYNC_FLUSH promises to survive a kill. But until the next start has synced, the power may
    // still fail, so the promise holds only if that start comes at once.
    let was_only_killed = crash == Crash::Kill && sim.struck().sync_errors == before.sync_errors;
    if clients.scenario.is_sync() {
        clients.model.promise_all();
    } else if was_only_killed && clients.random.bool() {
        clients.model.promise_all();
        sim.set_faults(clients.scenario.sound_disk());
        drop(Machine::boot(sim, 1, &clients.scenario.config).unwrap());
        sim.crash(Crash::PowerCut);
    }
}

fn work(clients: &mut Workload, coverage: &mut Coverage) -> Result<(), Crashed> {
    let sim = clients.sim;
    sim.set_faults(clients.scenario.faulty_disk(clients.random));
    for _ in 0..clients.random.u32(20..300) {
        match clients.random.u16(..1000) {
            0..10 => sim.evict(clients.random.f64()),
            10..16 => sim.skip_time(MAX_AGE.mul_f64(clients.random.f64() * 1.5)),
            16..26 => {
                let time = FLUSH_INTERVAL * clients.random.u32(1..20);
                clients.idle(time)?;
            }
            26..30 => add(
                coverage,
                "derived files harmed",
                harm_derived_files(sim, clients.random),
            ),
            30..36 if clients.scenario.capacity.is_some() => {
                // Another program fills the disk, or frees it again.
                let mut faults = clients.scenario.faulty_disk(clients.random);
                faults.capacity = [faults.capacity, sim.used_bytes()][clients.random.usize(..2)];
                sim.set_faults(faults);
            }
            _ => clients.act(),
        }
        for _ in 0..clients.random.u8(..6) {
            let core = clients.random.usize(..clients.machine.cores());
            let patience = Duration::from_micros(10 << clients.random.u8(..8));
            clients.turn(core, patience)?;
        }
    }
    count_store_events(clients, coverage)
}

/// Sometimes lets the broker come to rest or stop cleanly, after which all must survive.
fn stop(clients: &mut Workload, coverage: &mut Coverage) -> Result<(), Crashed> {
    let ending = clients.random.u8(..3);
    if ending == 0 {
        return Ok(());
    }
    clients.sim.set_faults(clients.scenario.sound_disk());
    if ending == 1 {
        for shard in clients.machine.shards() {
            if clients.call(shard, Request::Close)?.is_err() {
                return Ok(());
            }
        }
        clients.drain()?;
        add(coverage, "clean stops", 1);
    } else {
        clients.drain()?;
        clients.idle(Faults::default().hang * 2)?;
        for shard in clients.machine.shards() {
            let Ok(Reply::Report(report)) = clients.call(shard, Request::Report)? else {
                panic!("no report");
            };
            if report.status.refusal.is_some() {
                return Ok(());
            }
        }
    }
    clients.model.promise_all();
    if coverage["bits flipped in the log"] == 0 && clients.random.bool() {
        let segments = files(clients.sim, "commitlog");
        clients.model.has_flipped_bit = true;
        add(
            coverage,
            "bits flipped in the log",
            flip_a_bit(clients.sim, clients.random, segments),
        );
    }
    Ok(())
}

/// Once its old messages have expired, even a broker with a full disk takes sends again.
fn recover_by_itself(clients: &mut Workload) {
    clients.sim.skip_time(MAX_AGE);
    for queue in clients.model.all_queues() {
        let before = clients.acknowledged;
        for attempt in 0.. {
            assert!(attempt < 60, "{queue:?} takes no sends");
            clients.send(0, queue, 1);
            clients.drain().unwrap();
            if clients.acknowledged > before {
                break;
            }
            clients.idle(Duration::from_secs(1)).unwrap();
            if attempt % 10 == 9 {
                clients.sim.skip_time(MAX_AGE);
            }
        }
    }
}

/// In the end every held message comes, and so does every one that was lent and not returned.
fn deliver_all(clients: &mut Workload, damaged: &mut BTreeSet<(QueueId, QueueOffset)>, flips: u64) {
    for attempt in 0.. {
        let owed = clients.undelivered();
        // The flipped bit may be in one of them.
        if owed.is_empty() || (attempt > 0 && (owed.len() + damaged.len()) as u64 <= flips) {
            break;
        }
        assert!(attempt < 20, "{owed:?} are never delivered");
        clients.sim.skip_time(LONGEST_DELAY);
        clients.release_halves();
        clients.drain().unwrap();
        clients.idle(Duration::from_secs(3)).unwrap();
        audit(clients, damaged);
    }
    clients.sim.skip_time(LONGEST_LEASE);
    for queue in clients.model.all_queues() {
        clients.check_nothing_is_skipped(queue);
    }
}

fn count_store_events(clients: &mut Workload, coverage: &mut Coverage) -> Result<(), Crashed> {
    for shard in clients.machine.shards() {
        if let Ok(Reply::Report(report)) = clients.call(shard, Request::Report)? {
            let counters = report.status.counters;
            add(
                coverage,
                "indexes rebuilt while serving",
                counters.reindexes,
            );
            add(
                coverage,
                "messages deleted by retention",
                counters.deleted_records,
            );
            add(coverage, "cold reads", counters.cold_reads);
            add(coverage, "timers fired", counters.fired_records);
            add(
                coverage,
                "held messages copied forward",
                counters.carried_records,
            );
        }
    }
    Ok(())
}

fn files(sim: &Sim, folder: &str) -> Vec<PathBuf> {
    sim.files(&Path::new(ROOT).join(folder))
}

/// Returns how many files it harmed.
fn harm_derived_files(sim: &Sim, random: &mut Rng) -> u64 {
    let derived = files(sim, "consumequeue");
    let Some(file) = random.choice(derived.clone()) else {
        return 0;
    };
    match random.u8(..5) {
        0 => sim.erase(&Path::new(ROOT).join("consumequeue")),
        1 => sim.erase(&file),
        2 => sim.alter(&file, |bytes| bytes.truncate(bytes.len() / 2)),
        _ => return flip_a_bit(sim, random, derived),
    }
    1
}

/// Returns how many bits it flipped: one, among those written, if there are any.
fn flip_a_bit(sim: &Sim, random: &mut Rng, files: Vec<PathBuf>) -> u64 {
    let written = |file: PathBuf| {
        Some((
            sim.content(&file).iter().rposition(|&byte| byte != 0)?,
            file,
        ))
    };
    let Some((last, file)) =
        random.choice(files.into_iter().filter_map(written).collect::<Vec<_>>())
    else {
        return 0;
    };
    let (byte, bit) = (random.usize(..=last), random.u8(..8));
    sim.alter(&file, |bytes| bytes[byte] ^= 1 << bit);
    1
}
