//! The log is the only truth: nothing outside `commitlog/` is needed or believed.

use std::fs;

use crate::support::{Broker, Ledger, Store, interrupt_load, wait_for};

fn survive(spoil: impl Fn(&Store)) {
    let (store, mut ledger) = (Store::new(), Ledger::default());
    interrupt_load(store.start(&[]), &mut ledger, 0, Broker::terminate);
    let broker = store.start(&[]);
    store.await_checkpoints();
    broker.terminate();
    spoil(&store);
    ledger.verify(&store.start(&[]));
}

fn overwrite_derived_files(store: &Store, is_chosen: impl Fn(&str) -> bool) {
    let mut files = store.files();
    files.retain(|name, _| !name.starts_with("commitlog/") && is_chosen(name));
    assert!(files.values().any(|bytes| !bytes.is_empty()));
    for (name, mut bytes) in files {
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        fs::write(store.path(&name), bytes).unwrap();
    }
}

#[test]
fn deleted_files_are_rebuilt() {
    survive(Store::delete_all_but_the_log);
}

#[test]
fn files_full_of_junk_are_rebuilt() {
    survive(|store| overwrite_derived_files(store, |_| true));
}

/// The start trusts a sound checkpoint, so here the junk is met only while serving.
#[test]
fn junk_pages_under_a_sound_checkpoint_are_rebuilt() {
    let store = Store::with_one_shard();
    let broker = store.start(&[]);
    broker.connect().send_numbered("orders", 0, 0..60);
    store.await_checkpoints();
    broker.terminate();
    overwrite_derived_files(&store, |name| !name.ends_with("checkpoint"));

    let broker = store.start(&[]);
    let mut client = broker.connect();
    let offsets = wait_for("the rebuild", || {
        match client.read_numbered("orders", 0, 0) {
            (offsets, None) => Some(offsets),
            (_, Some(remark)) => {
                assert!(remark.contains("being rebuilt"), "{remark}");
                None
            }
        }
    });
    assert_eq!(offsets, Vec::from_iter(0..60));
    broker.await_metric("ringmq_index_rebuilds_total", &[], 1);
}
