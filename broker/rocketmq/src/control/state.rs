//! What the control thread's handlers share.

use std::sync::{Arc, Mutex, MutexGuard};

use ringmq_broker::{Catalog, Link};

use super::members::Members;
use crate::mail::{ConnectionId, Mail, ToConnection};
use crate::namesrv::NameServer;
use crate::options::Options;

pub(super) struct State {
    pub options: Arc<Options>,
    pub catalog: Arc<Catalog>,
    pub link: Link<Mail>,
    pub name_server: Arc<NameServer>,
    pub members: Mutex<Members>,
}

impl State {
    pub fn members(&self) -> MutexGuard<'_, Members> {
        self.members.lock().expect("a panic ends the process")
    }

    pub fn tell(&self, connection: ConnectionId, news: ToConnection) {
        self.link
            .send(connection.core, Mail::ToConnection(connection, news));
    }
}
