//! What segments and page files have in common: how they are named, and how they go.

use std::io;
use std::path::Path;
use std::time::Duration;

use ringmq_io::{DirEntry, Disk, File, Mapping};

/// Freeing a whole file at once holds up the file system's journal, and so every sync.
const RELEASE_STEP: u64 = 8 << 20;
const RELEASE_PAUSE: Duration = Duration::from_millis(2);
const READER_POLL: Duration = Duration::from_millis(50);
/// Longer than a client that has stopped reading stays connected.
const READER_POLLS: u32 = 3000;

pub(crate) fn numbered_name(number: u64) -> String {
    format!("{number:020}")
}

pub(crate) fn number_in_name(name: &str) -> Option<u64> {
    let number = name.parse::<i64>().ok()?.try_into().ok()?;
    (numbered_name(number) == name).then_some(number)
}

pub(crate) async fn list_if_present(disk: &Disk, folder: &Path) -> io::Result<Vec<DirEntry>> {
    match disk.list(folder).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries,
    }
}

pub(crate) async fn remove_if_present(disk: &Disk, path: &Path) -> io::Result<()> {
    match disk.remove(path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Frees a removed file piece by piece, so that closing it does not stall the core. A file that a
/// slow reader still holds is left for that reader to close.
pub(crate) async fn release(disk: &Disk, file: File, mapping: Mapping, size: u64) {
    for _ in 0..READER_POLLS {
        if mapping.is_shared() {
            disk.sleep(READER_POLL).await;
        }
    }
    for at in (0..size).step_by(RELEASE_STEP as usize) {
        if mapping.is_shared() || disk.discard(&file, at, RELEASE_STEP).await.is_err() {
            return;
        }
        disk.sleep(RELEASE_PAUSE).await;
    }
}
