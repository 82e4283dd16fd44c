//! Voters whose stores are empty: founders and replacements.

use futures_util::FutureExt;

use crate::harness::{Cluster, SEVERAL_ELECTIONS};

#[tokio::test]
async fn founding_needs_every_voter_and_survives_restarts() {
    let mut cluster = Cluster::stopped(3);
    cluster.start(0).await;
    cluster.start(1).await;
    cluster.assert_leaderless().await;
    cluster.kill(0);
    cluster.start(2).await;
    cluster.start(0).await;
    cluster.until_voting(0).await;
    for node in 0..3 {
        cluster.kill(node);
        cluster.start(node).await;
    }
    // Once there is a leader every founder votes, so any of them can be spared.
    let leader = cluster.leader().await;
    cluster.kill(leader);
    cluster.set(1, "one").await;
}

#[tokio::test]
async fn an_emptied_voter_catches_up_and_votes_again() {
    // From the log, and from a snapshot.
    for swaps in [1, 100] {
        let mut cluster = Cluster::running(3).await;
        for version in 1..=swaps {
            cluster.set(version, "old").await;
        }
        let leader = cluster.leader().await;
        let emptied = (leader + 1) % 3;
        cluster.until_holds(emptied, swaps, "old").await;
        cluster.wipe(emptied);
        cluster.start(emptied).await;
        cluster.until_voting(emptied).await;
        assert_eq!(cluster.register(emptied).version, swaps);
        cluster.kill(leader);
        cluster.set(swaps + 1, "new").await;
    }
}

#[tokio::test]
async fn an_emptied_leader_catches_up() {
    let mut cluster = Cluster::running(3).await;
    cluster.set(1, "one").await;
    let emptied = cluster.leader().await;
    cluster.wipe(emptied);
    cluster.start(emptied).await;
    cluster.until_voting(emptied).await;
    assert_eq!(cluster.register(emptied).value, "one");
}

#[tokio::test]
async fn an_emptied_and_a_stale_voter_elect_nobody() {
    let (holder, emptied, stale) = (0, 1, 2);
    let mut cluster = Cluster::running(3).await;
    cluster.set(1, "one").await;
    cluster.until_holds(stale, 1, "one").await;
    cluster.kill(stale);
    cluster.set(2, "two").await;
    cluster.kill(holder);
    cluster.wipe(emptied);
    // Its store is no longer empty at the second start, and must still be distrusted.
    cluster.start(emptied).await;
    cluster.kill(emptied);
    cluster.start(emptied).await;
    cluster.start(stale).await;
    cluster.assert_leaderless().await;

    cluster.start(holder).await;
    for node in 0..3 {
        cluster.until_holds(node, 2, "two").await;
    }
}

/// The leader cannot know that it was not replaced with the emptied voter's help.
#[tokio::test]
async fn an_emptied_voter_acknowledges_nothing_until_it_has_heard_from_all() {
    let mut cluster = Cluster::running(3).await;
    cluster.set(1, "one").await;
    let leader = cluster.leader().await;
    let (emptied, absent) = ((leader + 1) % 3, (leader + 2) % 3);
    cluster.kill(absent);
    cluster.wipe(emptied);
    cluster.start(emptied).await;
    let swap = cluster.node(leader).swap("other", 0, String::new());
    let (outcome, ()) = tokio::join!(swap, tokio::time::sleep(SEVERAL_ELECTIONS));
    assert!(outcome.is_err());
    assert_eq!(cluster.register(emptied).version, 0);
    assert_eq!(cluster.node(emptied).until_voting().now_or_never(), None);

    cluster.start(absent).await;
    cluster.until_voting(emptied).await;
}
