//! What `/metrics` and `/healthz` look at.

use std::sync::Arc;

use ringmq_broker::{Catalog, Link};
use ringmq_cluster::Presence;
use ringmq_engine::DataFolder;
use ringmq_rocketmq::{Control, Mail, Options};
use tokio::sync::watch;

pub struct Probes {
    pub link: Link<Mail>,
    pub control: Control,
    pub catalog: Arc<Catalog>,
    pub options: Arc<Options>,
    pub folder: Arc<DataFolder>,
    pub presence: watch::Receiver<Presence>,
}
