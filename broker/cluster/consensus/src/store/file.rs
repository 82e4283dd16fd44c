//! Creates and opens the file, and checks that it is whole and this voter's.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::Path;

use redb::{Database, DatabaseError};

use super::tables::{FORMAT, LOG, Outcome, VOTERS, commit};
use crate::error::StartError;
use crate::voters::Voters;

const NAME: &str = "raft.redb";
const CURRENT_FORMAT: u32 = 1;
const CACHE_BYTES: usize = 1 << 20;

pub(super) fn open(folder: &Path, voters: &Voters) -> Result<Database, StartError> {
    let damaged = |reason: &dyn Display| StartError::damaged(folder, reason);
    let path = folder.join(NAME);
    if !path.try_exists().map_err(|error| damaged(&error))? {
        create(folder, voters).map_err(|error| StartError::Create {
            folder: folder.to_owned(),
            reason: error.to_string(),
        })?;
    }
    let db = Database::builder()
        .set_cache_size(CACHE_BYTES)
        // Unchecked, redb may panic on a damaged page.
        .set_check_integrity_on_open(true)
        .open(path)
        .map_err(|error| match error {
            DatabaseError::DatabaseAlreadyOpen => StartError::InUse {
                folder: folder.to_owned(),
            },
            error => damaged(&error),
        })?;
    let stored = owner(&db).map_err(|error| damaged(&error))?;
    if stored != *voters {
        return Err(StartError::OtherVoters {
            folder: folder.to_owned(),
            stored: stored.to_string(),
            given: voters.to_string(),
        });
    }
    Ok(db)
}

fn owner(db: &Database) -> Outcome<Voters> {
    if FORMAT.get(db)? != Some(CURRENT_FORMAT) {
        return Err("this version does not know its format".into());
    }
    Ok(VOTERS.get(db)?.ok_or("it names no voters")?)
}

/// Builds the file under another name, so that a crash leaves nothing that looks like damage.
fn create(folder: &Path, voters: &Voters) -> Outcome<()> {
    fs::create_dir_all(folder)?;
    let draft = folder.join(NAME).with_extension("new");
    File::create(&draft)?;
    let db = Database::create(&draft)?;
    commit(&db, |transaction| {
        transaction.open_table(LOG)?;
        FORMAT.put(transaction, &CURRENT_FORMAT)?;
        VOTERS.put(transaction, voters)
    })?;
    db.close()?;
    fs::rename(draft, folder.join(NAME))?;
    // The folder may be new too.
    for directory in folder.canonicalize()?.ancestors().take(2) {
        File::open(directory)?.sync_all()?;
    }
    Ok(())
}
