//! One life of the broker's process: its cores, each with a front end that the test speaks through.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringmq_broker::{
    CallId, Catalog, CleaningHours, Context, Core, FrontEnd, Post, Refusal, Reply, Request, Setup,
};
use ringmq_engine::{Config, DataFolder, OpenError, ShardId};
use ringmq_io::sim::{Sim, SimIo};
use ringmq_io::{Completion, Io};

pub const ROOT: &str = "/data";

pub type Answer = Result<Reply, Refusal>;

/// The process has crashed.
#[derive(Debug)]
pub struct Crashed;

#[derive(Default)]
struct Client {
    requests: Vec<(ShardId, CallId, Request)>,
    answers: Vec<(CallId, Answer)>,
}

impl FrontEnd for Client {
    type Mail = ();

    fn on_completion(&mut self, _: &mut Context<()>, completion: Completion) {
        panic!("nobody asked for {completion:?}");
    }

    fn on_reply(&mut self, _: &mut Context<()>, call: CallId, answer: Answer) {
        self.answers.push((call, answer));
    }

    fn on_mail(&mut self, _: &mut Context<()>, (): ()) {}

    fn end_turn(&mut self, cx: &mut Context<()>) -> Option<Instant> {
        for (shard, call, request) in self.requests.drain(..) {
            cx.post.request(shard, call, request);
        }
        None
    }
}

pub struct Machine {
    pub catalog: Arc<Catalog>,
    folder: Arc<DataFolder>,
    cores: Vec<(SimIo, Core<Client>)>,
    _control: Post<()>,
}

impl Machine {
    pub fn boot(sim: &Sim, cores: u16, config: &Config) -> Result<Self, OpenError> {
        let shards = if config.role.is_copy() {
            1
        } else {
            cores.into()
        };
        let setup = Setup {
            folder: DataFolder::open(&mut sim.driver(), Path::new(ROOT), shards, config)?,
            catalog: Arc::default(),
            store: config.clone(),
            cleaning_hours: CleaningHours::any(),
        };
        let (posts, control) = Post::connect(cores);
        let open = |post| {
            let mut io = sim.driver();
            Core::open(&mut io, &setup, post, Client::default()).map(|core| (io, core))
        };
        Ok(Self {
            cores: posts.into_iter().map(open).collect::<Result<_, _>>()?,
            folder: setup.folder,
            catalog: setup.catalog,
            _control: control,
        })
    }

    pub fn shards(&self) -> Vec<ShardId> {
        self.folder.shards().collect()
    }

    pub fn cores(&self) -> usize {
        self.cores.len()
    }

    pub fn ask(&mut self, core: usize, shard: ShardId, call: CallId, request: Request) {
        self.cores[core]
            .1
            .front
            .requests
            .push((shard, call, request));
    }

    /// Runs one turn of one core, which sleeps no longer than `patience`.
    pub fn turn(
        &mut self,
        core: usize,
        patience: Duration,
    ) -> Result<Vec<(CallId, Answer)>, Crashed> {
        let (io, core) = &mut self.cores[core];
        io.patience = if core.front.requests.is_empty() {
            patience
        } else {
            Duration::ZERO
        };
        core.turn(io as &mut dyn Io).map_err(|_| Crashed)?;
        Ok(std::mem::take(&mut core.front.answers))
    }
}
