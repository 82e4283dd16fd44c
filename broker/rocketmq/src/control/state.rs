//! What the control thread's handlers share.

use std::sync::{Arc, Mutex, MutexGuard};

use ringmq_broker::{Catalog, Link};

use ringmq_remoting::body::ConsumerData;

use super::locks::Locks;
use super::members::Members;
use crate::mail::{ConnectionId, Mail, ToConnection};
use crate::namesrv::NameServer;
use crate::options::Options;

const NO_POISON: &str = "a panic ends the process";

pub(super) struct State {
    pub options: Arc<Options>,
    pub catalog: Arc<Catalog>,
    pub link: Link<Mail>,
    pub name_server: Arc<NameServer>,
    consumers: Mutex<Members<ConsumerData>>,
    producers: Mutex<Members<()>>,
    locks: Mutex<Locks>,
}

impl State {
    pub fn new(
        options: Arc<Options>,
        catalog: Arc<Catalog>,
        link: Link<Mail>,
        name_server: Arc<NameServer>,
    ) -> Self {
        let (consumers, producers, locks) = Default::default();
        Self {
            options,
            catalog,
            link,
            name_server,
            consumers,
            producers,
            locks,
        }
    }

    pub fn consumers(&self) -> MutexGuard<'_, Members<ConsumerData>> {
        self.consumers.lock().expect(NO_POISON)
    }

    pub fn producers(&self) -> MutexGuard<'_, Members<()>> {
        self.producers.lock().expect(NO_POISON)
    }

    pub fn locks(&self) -> MutexGuard<'_, Locks> {
        self.locks.lock().expect(NO_POISON)
    }

    pub fn tell(&self, connection: ConnectionId, news: ToConnection) {
        self.link
            .send(connection.core, Mail::ToConnection(connection, news));
    }
}
