//! Swaps, through changes of leader and restarts.

use ringmq_consensus::{Consensus, SwapError};

use crate::harness::{Cluster, SEVERAL_ELECTIONS, start_when_free, until};

#[tokio::test]
async fn a_swap_needs_the_current_version_and_the_leader() {
    let cluster = Cluster::running(3).await;
    assert!(!cluster.swap(1, "absent").await);
    cluster.set(1, "one").await;
    assert!(!cluster.swap(0, "late").await);
    cluster.set(2, "two").await;
    for node in 0..3 {
        cluster.until_holds(node, 2, "two").await;
    }
    until("a follower's refusal", async || {
        let follower = cluster.node((cluster.leader().await + 1) % 3);
        let outcome = follower.swap("key", 0, String::new()).await;
        (outcome == Err(SwapError::NotLeader)).then_some(())
    })
    .await;
    let huge = cluster.node(0).swap("key", 2, "x".repeat(1 << 20)).await;
    assert!(matches!(huge, Err(SwapError::TooLarge { .. })));
}

#[tokio::test]
async fn one_voter_works_alone() {
    let mut cluster = Cluster::running(1).await;
    assert_eq!(cluster.node(0).swap("key", 0, "one".into()).await, Ok(true));
    assert_eq!(cluster.register(0).version, 1);
    // Nobody answers it, and yet it goes on leading.
    tokio::time::sleep(SEVERAL_ELECTIONS).await;
    assert!(cluster.node(0).is_leader());
    cluster.kill(0);
    cluster.start(0).await;
    cluster.set(2, "two").await;
}

#[tokio::test]
async fn a_killed_leader_is_replaced_and_follows_when_it_returns() {
    let mut cluster = Cluster::running(3).await;
    cluster.set(1, "one").await;
    let old = cluster.leader().await;
    cluster.kill(old);
    cluster.set(2, "two").await;
    cluster.start(old).await;
    cluster.until_holds(old, 2, "two").await;
}

#[tokio::test]
async fn a_leader_that_shuts_down_is_replaced_and_frees_its_store() {
    let cluster = Cluster::running(3).await;
    let old = cluster.leader().await;
    cluster.node(old).shut_down().await;
    assert!(!cluster.node(old).is_leader());
    let outcome = cluster.node(old).swap("key", 0, String::new()).await;
    assert!(outcome.is_err());
    cluster.set(1, "one").await;
    let _: Consensus = start_when_free(cluster.options(old)).await.unwrap();
}

#[tokio::test]
async fn a_leader_without_a_majority_stops_leading() {
    let mut cluster = Cluster::running(3).await;
    let leader = cluster.leader().await;
    cluster.kill((leader + 1) % 3);
    cluster.kill((leader + 2) % 3);
    let leader = cluster.node(leader);
    assert!(leader.swap("key", 0, String::new()).await.is_err());
    until("it to notice", async || (!leader.is_leader()).then_some(())).await;
}

#[tokio::test]
async fn all_restart_from_disk_and_a_majority_is_enough() {
    let mut cluster = Cluster::running(3).await;
    cluster.set(1, "one").await;
    for node in 0..3 {
        cluster.until_holds(node, 1, "one").await;
    }
    (0..3).for_each(|node| cluster.kill(node));
    cluster.start(0).await;
    assert_eq!(cluster.register(0).value, "one");
    cluster.start(1).await;
    cluster.set(2, "two").await;
}

#[tokio::test]
async fn the_file_stays_small() {
    let cluster = Cluster::running(1).await;
    let value = "x".repeat(8 << 10);
    for version in 1..=600 {
        cluster.set(version, &value).await;
    }
    let size = cluster
        .folder(0)
        .join("raft.redb")
        .metadata()
        .unwrap()
        .len();
    assert!(size < 600 * value.len() as u64, "{size}");
}
