//! Keeps two processes out of one data folder.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// A lock on the folder itself, so that there is no file to go stale or to be deleted.
pub struct FolderLock {
    _folder: File,
}

impl FolderLock {
    pub fn create_and_take(path: &Path) -> Result<Self> {
        let created = DirBuilder::new().recursive(true).mode(0o750).create(path);
        created.with_context(|| {
            format!("cannot create the data folder {path:?}; set storePathRootDir to one that you can write")
        })?;
        Self::take(path)
    }

    pub fn take(path: &Path) -> Result<Self> {
        let folder =
            File::open(path).with_context(|| format!("cannot open the data folder {path:?}"))?;
        match folder.try_lock() {
            Ok(()) => Ok(Self { _folder: folder }),
            Err(TryLockError::WouldBlock) => bail!(
                "the data folder {path:?} is locked by another ringmq process. Stop that one, or \
                 set storePathRootDir to another folder"
            ),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock the data folder {path:?}"))
            }
        }
    }
}
