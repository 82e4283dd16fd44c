//! One pinned thread, with its own ring, on each core.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use ringmq_broker::{Core, Post, Setup};
use ringmq_engine::MAX_SHARDS;
use ringmq_io::{Io, Uring, pin_to_cpu};
use ringmq_rocketmq::{Front, Mail, Options};

pub struct Cores(Vec<JoinHandle<()>>);

/// As many as the affinity mask has, and the cgroup's quota pays for.
pub fn count(cpus: &[usize]) -> usize {
    let paid_for = thread::available_parallelism().map_or(1, usize::from);
    cpus.len().min(paid_for).min(MAX_SHARDS)
}

impl Cores {
    /// Returns once every core has recovered its shards.
    pub fn start(
        cpus: &[usize],
        posts: Vec<Post<Mail>>,
        setup: &Setup,
        options: &Arc<Options>,
    ) -> Result<Self> {
        let (opened, results) = mpsc::channel();
        let mut threads = Vec::new();
        for (post, &cpu) in posts.into_iter().zip(cpus) {
            let (cpus, setup, options, opened) = (
                cpus.to_vec(),
                setup.clone(),
                options.clone(),
                opened.clone(),
            );
            let serve = move || {
                let mut running = None;
                let result = open(cpu, &cpus, post, &setup, options);
                // If nobody listens, another core has failed and the process is ending.
                let _ = opened.send(result.map(|core| running = Some(core)));
                if let Some((mut io, mut core)) = running
                    && let Err(error) = core.run(&mut io)
                {
                    tracing::error!("the ring on CPU {cpu} has failed: {error}");
                    std::process::exit(1);
                }
            };
            threads.push(
                thread::Builder::new()
                    .name(format!("core-{cpu}"))
                    .spawn(serve)?,
            );
        }
        results.iter().take(threads.len()).collect::<Result<()>>()?;
        Ok(Self(threads))
    }

    pub fn join(self) {
        for thread in self.0 {
            // A panic has ended the process before this.
            let _ = thread.join();
        }
    }
}

fn open(
    cpu: usize,
    cpus: &[usize],
    post: Post<Mail>,
    setup: &Setup,
    options: Arc<Options>,
) -> Result<(Uring, Core<Front>)> {
    pin_to_cpu(cpu).with_context(|| format!("cannot pin a thread to CPU {cpu}"))?;
    let mut io = Uring::new(cpus)?;
    let front = Front::new(options, setup.catalog.clone(), io.random());
    let core = Core::open(&mut io, setup, post, front)?;
    Ok((io, core))
}
