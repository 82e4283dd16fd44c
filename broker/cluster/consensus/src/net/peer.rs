//! Carries openraft's messages to another voter.

use std::io;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{EmptyNode, RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;

use super::caller::Caller;
use super::complaints::Complaints;
use super::hello::Hello;
use super::messages::Request;
use crate::guard::Standing;
use crate::registers::Registers;
use crate::settings::{PEER_PATIENCE, SNAPSHOT_PATIENCE};
use crate::types::{Snapshot, Types, Vote};
use crate::voters::Voters;

type Reply<T> = Result<T, RPCError<Types>>;

#[derive(Clone)]
pub(crate) struct Peers {
    voters: Voters,
    complaints: Complaints,
}

impl Peers {
    pub fn new(voters: Voters) -> Self {
        Self {
            voters,
            complaints: Complaints::default(),
        }
    }

    pub fn voters(&self) -> &Voters {
        &self.voters
    }

    pub fn peer(&self, id: u64) -> Peer {
        let hello = Hello::of_peer(self.voters.clone(), id);
        Peer {
            caller: Caller::with_hello(self.voters.address(id), hello),
            complaints: self.complaints.clone(),
        }
    }
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, id: u64, _: &EmptyNode) -> Peer {
        self.peer(id)
    }
}

pub(crate) struct Peer {
    caller: Caller,
    complaints: Complaints,
}

impl Peer {
    pub fn address(&self) -> &str {
        self.caller.address()
    }

    pub async fn standing(&mut self) -> Reply<Standing> {
        Ok(self.ask(Request::Standing, PEER_PATIENCE).await?)
    }

    /// Every failure counts as unreachable, which makes openraft pause before it retries.
    async fn ask<T: DeserializeOwned>(
        &mut self,
        request: Request,
        patience: Duration,
    ) -> Result<T, Unreachable<Types>> {
        let exchange = async {
            let reply = self
                .caller
                .call(&serde_json::to_vec(&request)?, patience)
                .await?;
            let reply: Option<T> = serde_json::from_slice(&reply)?;
            reply.ok_or_else(|| io::Error::other("the voter is not taking part"))
        };
        exchange.await.map_err(|error: io::Error| {
            use io::ErrorKind::{InvalidData, InvalidInput, PermissionDenied};
            // A peer that is down is routine; these need an operator.
            if matches!(error.kind(), PermissionDenied | InvalidData | InvalidInput) {
                let address = self.address();
                self.complaints
                    .warn(format!("cannot talk to voter {address}: {error}"));
            }
            Unreachable::new(&error)
        })
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Registers;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Reply<AppendResult<Types>> {
        let reply: StreamAppendResult<Types> =
            self.ask(Request::Append(request), PEER_PATIENCE).await?;
        Ok(reply.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Reply<VoteResponse<Types>> {
        Ok(self.ask(Request::Vote(request), PEER_PATIENCE).await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Reply<VoteResponse<Types>> {
        Ok(self.ask(Request::PreVote(request), PEER_PATIENCE).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let request = Request::Snapshot(vote, snapshot.meta, snapshot.snapshot);
        tokio::select! {
            reply = self.ask(request, SNAPSHOT_PATIENCE) => Ok(reply?),
            closed = cancel => Err(closed.into()),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Reply<TransferLeaderResponse<Types>> {
        Ok(self.ask(Request::Transfer(request), PEER_PATIENCE).await?)
    }
}
