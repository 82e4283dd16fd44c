//! The voters' port: application calls, strangers and garbage.

use std::io::ErrorKind;
use std::time::Duration;

use ringmq_consensus::Caller;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{Cluster, PATIENCE, until};

fn frame(value: Value) -> Vec<u8> {
    let text = value.to_string();
    [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
}

fn peer_hello(voters: &[String], to: u64) -> Vec<u8> {
    frame(json!({"version": 1, "peer": {"from": {"sorted": voters, "own": 0}, "to": to}}))
}

/// What the voter says before it closes the connection.
async fn last_words(address: &str, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    let mut said = Vec::new();
    let _ = timeout(PATIENCE / 2, stream.read_to_end(&mut said))
        .await
        .unwrap();
    String::from_utf8_lossy(&said).into_owned()
}

#[tokio::test]
async fn calls_survive_timeouts_cancellation_and_restarts() {
    let mut cluster = Cluster::stopped(3);
    let mut caller = Caller::new(&cluster.addresses[0]);
    assert!(caller.call(b"down", PATIENCE).await.is_err());
    cluster.start(0).await;
    for request in [vec![], b"small".to_vec(), vec![7; 1 << 20]] {
        assert_eq!(caller.call(&request, PATIENCE).await.unwrap(), request);
    }
    assert!(caller.call(&vec![0; 17 << 20], PATIENCE).await.is_err());

    let moment = Duration::from_millis(50);
    let error = caller.call(b"hang", moment).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert_eq!(caller.call(b"next", PATIENCE).await.unwrap(), b"next");
    assert!(
        timeout(moment, caller.call(b"hang", PATIENCE))
            .await
            .is_err()
    );
    assert_eq!(caller.call(b"next", PATIENCE).await.unwrap(), b"next");

    cluster.kill(0);
    cluster.start(0).await;
    until("a reply", async || {
        caller.call(b"back", PATIENCE).await.ok()
    })
    .await;
}

#[tokio::test]
async fn a_voter_with_another_list_is_refused() {
    let mut cluster = Cluster::stopped(3);
    let mut shorter = cluster.options(0);
    shorter.voters.pop();
    let hello = peer_hello(&shorter.voters, 0);
    cluster.start_with(0, shorter).await;
    cluster.start(1).await;
    cluster.start(2).await;
    cluster.assert_leaderless().await;
    let said = last_words(&cluster.addresses[1], &hello).await;
    assert!(said.contains("lists of voters differ"), "{said}");
}

#[tokio::test]
async fn garbage_closes_only_its_own_connection() {
    let cluster = Cluster::running(1).await;
    let address = &cluster.addresses[0];
    let mut caller = Caller::new(address);
    caller.call(b"before", PATIENCE).await.unwrap();

    let said = last_words(address, &frame(json!({"version": 2}))).await;
    assert!(said.contains("protocol version 2"), "{said}");
    let said = last_words(address, &peer_hello(&cluster.addresses, 1)).await;
    assert!(said.contains("reached"), "{said}");

    let leader = json!({"term": 9, "node_id": 1});
    let gap = json!({"Append": {
        "vote": {"leader_id": leader, "committed": true},
        "entries": [{"log_id": {"leader_id": leader, "index": 7}, "payload": "Blank"}],
    }});
    let hello = peer_hello(&cluster.addresses, 0);
    for garbage in [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        vec![0; 4],
        frame(json!([])),
        frame(gap),
    ] {
        last_words(address, &garbage).await;
        last_words(address, &[&hello[..], &garbage].concat()).await;
    }
    assert_eq!(caller.call(b"after", PATIENCE).await.unwrap(), b"after");
    cluster.set(1, "one").await;
}
