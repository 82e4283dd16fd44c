//! What is said on a controller's port, beside consensus.

use std::io;
use std::time::Duration;

use ringmq_consensus::Caller;
use ringmq_engine::Epoch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::talk::{Overview, Plea, Report};

const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Call {
    /// For a group. The answer is a view.
    Report(String, Report),
    /// For a group, while it has this epoch.
    Plead(String, Epoch, Plea),
    /// The answer is an overview of each group.
    Overviews,
}

impl Call {
    pub async fn on<T: DeserializeOwned>(&self, caller: &mut Caller) -> io::Result<T> {
        let answer = caller.call(&serde_json::to_vec(self)?, PATIENCE).await?;
        Ok(serde_json::from_slice(&answer)?)
    }
}

/// An operator's way to the controllers at these addresses.
pub struct Admin(pub Vec<String>);

impl Admin {
    /// Each controller's answer, in order.
    pub async fn overviews(&self) -> Vec<io::Result<Vec<Overview>>> {
        self.ask_all(Call::Overviews).await
    }

    /// Nothing but a later overview tells what has come of it.
    pub async fn plead(&self, group: &str, epoch: Epoch, plea: Plea) {
        self.ask_all::<()>(Call::Plead(group.into(), epoch, plea))
            .await;
    }

    async fn ask_all<T: DeserializeOwned + Send + 'static>(
        &self,
        call: Call,
    ) -> Vec<io::Result<T>> {
        let calls = self.0.iter().enumerate().map(|(index, address)| {
            let (call, mut caller) = (call.clone(), Caller::new(address));
            async move { (index, call.on(&mut caller).await) }
        });
        let mut answers = JoinSet::from_iter(calls).join_all().await;
        answers.sort_by_key(|&(index, _)| index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }
}
