//! The thread that owns the file, so that no disk wait falls on the runtime.

use std::path::Path;
use std::sync::mpsc;
use std::{io, thread};

use redb::Database;
use tokio::sync::oneshot;

use super::file;
use super::tables::Outcome;
use crate::error::StartError;
use crate::voters::Voters;

enum Job {
    Run(Box<dyn FnOnce(&Database) + Send>),
    Close(oneshot::Sender<()>),
}

/// Jobs run in the order they were given, even if their callers have stopped waiting.
#[derive(Clone)]
pub(crate) struct Disk(mpsc::Sender<Job>);

impl Disk {
    pub async fn open(folder: &Path, voters: &Voters) -> Result<Self, StartError> {
        let (jobs, queue) = mpsc::channel();
        let (report, opened) = oneshot::channel();
        let (path, voters) = (folder.to_owned(), voters.clone());
        let run = move || match file::open(&path, &voters) {
            Ok(db) => {
                let _ = report.send(Ok(()));
                work(db, queue);
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let thread = thread::Builder::new().name("raft-disk".to_owned());
        thread.spawn(run).map_err(|error| StartError::Create {
            folder: folder.to_owned(),
            reason: error.to_string(),
        })?;
        let crashed = |_| StartError::damaged(folder, "redb failed while opening it");
        opened.await.map_err(crashed)??;
        Ok(Self(jobs))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Database) -> Outcome<T> + Send + 'static,
    ) -> io::Result<T> {
        let (report, outcome) = oneshot::channel();
        let job = Box::new(move |db: &Database| drop(report.send(job(db))));
        // A job that cannot be sent is dropped, which the wait below reports.
        let _ = self.0.send(Job::Run(job));
        match outcome.await {
            Ok(outcome) => outcome.map_err(io::Error::other),
            Err(_) => Err(io::Error::other("the store is closed")),
        }
    }

    /// Releases the file, whoever still holds a `Disk`.
    pub async fn close(&self) {
        let (report, closed) = oneshot::channel();
        let _ = self.0.send(Job::Close(report));
        let _ = closed.await;
    }
}

fn work(db: Database, queue: mpsc::Receiver<Job>) {
    for job in queue {
        match job {
            Job::Run(job) => job(&db),
            Job::Close(report) => {
                drop(db);
                let _ = report.send(());
                return;
            }
        }
    }
}
