//! Starts that must fail.

use ringmq_consensus::{Consensus, Options, StartError};

use crate::harness::{Cluster, start_when_free};

#[tokio::test]
async fn a_bad_list_is_refused() {
    let cluster = Cluster::stopped(2);
    let [own, other] = [0, 1].map(|node| cluster.addresses[node].as_str());
    for list in [&[][..], &[other], &[own, own], &[own, "no-port"]] {
        let voters = list.iter().map(|address| address.to_string()).collect();
        let outcome = Consensus::start(Options {
            voters,
            ..cluster.options(0)
        })
        .await;
        assert!(matches!(outcome, Err(StartError::Voters(_))), "{list:?}");
    }
}

#[tokio::test]
async fn a_store_serves_one_voter_of_one_list() {
    let mut cluster = Cluster::stopped(3);
    cluster.start(0).await;
    let outcome = Consensus::start(cluster.options(0)).await;
    assert!(matches!(outcome, Err(StartError::InUse { .. })));
    cluster.kill(0);

    let mut shorter = cluster.options(0);
    shorter.voters.pop();
    let copied = Options {
        folder: cluster.folder(0),
        ..cluster.options(1)
    };
    for options in [shorter, copied] {
        let outcome = start_when_free(options).await;
        assert!(matches!(outcome, Err(StartError::OtherVoters { .. })));
    }
}

#[tokio::test]
async fn a_damaged_store_says_what_to_do() {
    let cluster = Cluster::stopped(1);
    std::fs::create_dir(cluster.folder(0)).unwrap();
    std::fs::write(cluster.folder(0).join("raft.redb"), [7; 10_000]).unwrap();
    let error = Consensus::start(cluster.options(0)).await.err().unwrap();
    assert!(error.to_string().contains("remove the folder"), "{error}");
}
