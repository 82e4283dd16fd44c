//! Reading what is no longer in the page cache.

use std::fs::File;
use std::path::Path;

use rustix::fs::{Advice, FsWord, fadvise, statfs};

use crate::support::{Store, report_skip};

const TMPFS_MAGIC: FsWord = 0x0102_1994;
const END: u64 = 100;

fn drop_from_page_cache(store: &Store) {
    for name in store.file_names() {
        let file = File::open(store.path(&name)).unwrap();
        file.sync_all().unwrap();
        fadvise(&file, 0, None, Advice::DontNeed).unwrap();
    }
}

#[test]
fn a_backlog_is_read_from_the_disk() {
    // The system's temporary folder is often memory, where nothing is ever cold.
    let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
    if statfs(parent).unwrap().f_type == TMPFS_MAGIC {
        return report_skip("the target folder is not on a disk");
    }
    let store = Store::inside(parent);
    // The scrub would warm the segments.
    let start = || store.start(&["--scrubBytesPerSecond", "0"]);
    let broker = start();
    (0..2).for_each(|queue| broker.connect().send_numbered("orders", queue, 0..END));
    // Without one, the start would read the log.
    store.await_checkpoints();
    broker.terminate();
    drop_from_page_cache(&store);

    let broker = start();
    // The kernel's read-ahead turns the little that a start reads into whole small segments.
    drop_from_page_cache(&store);
    assert_eq!(broker.metric("ringmq_cold_reads_total", &[]), Some(0.0));
    (0..2).for_each(|queue| broker.connect().assert_reads("orders", queue, 0..END));
    broker.await_metric_where("ringmq_cold_reads_total", &[], |reads| reads >= 2.0);
}
