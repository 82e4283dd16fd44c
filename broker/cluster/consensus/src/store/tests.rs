use std::fs;

use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::tables::VOTE;
use super::{Disk, Log, Machine, file};
use crate::error::StartError;
use crate::types::{Types, Vote};
use crate::voters::Voters;

fn voters() -> Voters {
    Voters::new(vec!["a:1".to_owned()], "a:1").unwrap()
}

struct Builder;

impl StoreBuilder<Types, Log, Machine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let disk = Disk::open(folder.path(), &voters()).await.unwrap();
        let machine = Machine::load(disk.clone()).await.unwrap();
        Ok((folder, Log(disk), machine))
    }
}

#[tokio::test]
async fn passes_openrafts_storage_suite() {
    Suite::test_all(Builder).await.unwrap();
}

#[test]
fn damage_is_reported_or_harmless() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("raft.redb");
    let db = file::open(folder.path(), &voters()).unwrap();
    VOTE.save(&db, &Vote::new(6, 0)).unwrap();
    VOTE.save(&db, &Vote::new(7, 0)).unwrap();
    let killed = fs::read(&path).unwrap();
    drop(db);
    let stopped = fs::read(&path).unwrap();

    let check = |bytes: &[u8], what: &str| {
        fs::write(&path, bytes).unwrap();
        match file::open(folder.path(), &voters()) {
            Ok(db) => assert_eq!(VOTE.get(&db).unwrap(), Some(Vote::new(7, 0)), "{what}"),
            Err(error) => assert!(matches!(error, StartError::Damaged { .. }), "{error}"),
        }
    };
    for whole in [killed, stopped] {
        for length in [0, 100, 4096, whole.len() / 2] {
            check(&whole[..length], "cut short");
        }
        let header = (0..320).step_by(13);
        let pages = (4096..whole.len())
            .step_by(4096)
            .filter(|at| whole[*at] != 0);
        for at in header.chain(pages.flat_map(|at| [at, at + 2, at + 40])) {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x10;
            check(&bytes, &format!("bit flipped at {at}"));
        }
    }
}

#[test]
fn a_half_created_file_is_replaced() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("raft.new"), [7; 100]).unwrap();
    file::open(folder.path(), &voters()).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
