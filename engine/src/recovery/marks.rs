//! Empty files in a shard's log folder, whose names say what the next start has to know.

use std::io;
use std::path::Path;

use ringmq_io::Disk;

use crate::files::{list_if_present, remove_if_present};
use crate::ids::LogPosition;

/// The newest frames were written here in another rhythm than at their source, so the durable
/// positions in their headers may be ahead of this disk's.
const COPYING: &str = "copying";
/// All from the position that follows is being given up.
const CUT: &str = "cut-";

pub(crate) struct Marks {
    pub is_copying: bool,
    /// More than one only if a start has cut again.
    pub cuts: Vec<LogPosition>,
}

pub(crate) async fn read(disk: &Disk, folder: &Path) -> io::Result<Marks> {
    let entries = list_if_present(disk, folder).await?;
    let cuts = (entries.iter()).filter_map(|entry| entry.name.strip_prefix(CUT)?.parse().ok());
    Ok(Marks {
        is_copying: entries.iter().any(|entry| entry.name == COPYING),
        cuts: cuts.map(LogPosition).collect(),
    })
}

pub(crate) async fn set_copying(disk: &Disk, folder: &Path, is_set: bool) -> io::Result<()> {
    set(disk, folder, COPYING, is_set).await
}

pub(super) async fn set_cut(
    disk: &Disk,
    folder: &Path,
    position: LogPosition,
    is_set: bool,
) -> io::Result<()> {
    set(disk, folder, &format!("{CUT}{position}"), is_set).await
}

async fn set(disk: &Disk, folder: &Path, name: &str, is_set: bool) -> io::Result<()> {
    match is_set {
        true => drop(disk.create(&folder.join(name)).await?),
        false => remove_if_present(disk, &folder.join(name)).await?,
    }
    disk.sync_folder(folder).await
}
