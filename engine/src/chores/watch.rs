//! Ends the links that are closed or have gone silent, which wakes the chores that wait on them.

use std::time::Duration;

use ringmq_io::Disk;

use crate::shared::Shared;

/// A sound link is heard from ten times as often.
const SILENCE: Duration = Duration::from_secs(2);

pub(crate) async fn run(disk: &Disk, shard: &Shared) {
    loop {
        disk.when(|| {
            let links = shard.links.borrow();
            let ends = links.all().map(|link| match link.is_closed.get() {
                true => disk.now().instant,
                false => link.heard.get() + SILENCE,
            });
            ends.min()
        })
        .await;
        // After a pause of this process, what has arrived meanwhile is read first.
        disk.pause().await;
        let now = disk.now().instant;
        let ended = (shard.links.borrow_mut())
            .take_if(|link| link.is_closed.get() || now >= link.heard.get() + SILENCE);
        for link in ended {
            link.is_closed.set(true);
            disk.shut_down(&link.socket).await;
        }
    }
}
