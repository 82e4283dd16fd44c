//! The simulated file system's names. A change to a folder is durable only after that folder's
//! sync; until then a power cut may keep or lose each change, whatever became of the others.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use fastrand::Rng;

use super::inode::Inode;
use crate::handle::Mapped;

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<Mutex<Inode>>),
    Folder,
}

/// An open file. Its blocks stay in use while this lives, even without a name.
pub(super) struct Open(pub Arc<Mutex<Inode>>);

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// A mapped file.
pub(super) struct Map(pub Arc<Open>);

impl Mapped for Map {
    fn read(&self, at: u64, len: usize, reader: &mut dyn FnMut(&[u8])) {
        assert!(self.is_resident(at, len), "a core waited for the disk");
        let bytes = lock(&self.0.0).cache[at as usize..][..len].to_vec();
        reader(&bytes);
    }

    fn is_resident(&self, at: u64, len: usize) -> bool {
        lock(&self.0.0).is_resident(at as usize..at as usize + len)
    }
}

/// Names that come and go together.
type Change = Vec<(PathBuf, Option<Node>)>;

pub(super) struct Tree {
    pub names: BTreeMap<PathBuf, Node>,
    durable: BTreeMap<PathBuf, Node>,
    /// Numbered, oldest first.
    unsynced: Vec<(u64, Change)>,
    pub changes: u64,
    open: Vec<Weak<Open>>,
}

impl Tree {
    pub fn new() -> Self {
        let names = BTreeMap::from([("/".into(), Node::Folder)]);
        Self {
            durable: names.clone(),
            names,
            unsynced: Vec::new(),
            changes: 0,
            open: Vec::new(),
        }
    }

    pub fn node(&self, path: &Path) -> io::Result<Node> {
        (self.names.get(path).cloned()).ok_or(ErrorKind::NotFound.into())
    }

    pub fn inode(&self, path: &Path) -> io::Result<Arc<Mutex<Inode>>> {
        match self.node(path)? {
            Node::File(inode) => Ok(inode),
            Node::Folder => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub fn inodes(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Mutex<Inode>>)> {
        self.names.iter().filter_map(|(path, node)| match node {
            Node::File(inode) => Some((path, inode)),
            Node::Folder => None,
        })
    }

    pub fn open(&mut self, path: &Path) -> io::Result<Arc<Open>> {
        let open = Arc::new(Open(self.inode(path)?));
        self.open.retain(|open| open.strong_count() > 0);
        self.open.push(Arc::downgrade(&open));
        Ok(open)
    }

    pub fn change(&mut self, change: Change) -> io::Result<()> {
        for (path, _) in &change {
            self.node(path.parent().unwrap_or(path))?;
        }
        apply(&mut self.names, &change);
        self.changes += 1;
        self.unsynced.push((self.changes, change));
        Ok(())
    }

    /// Makes the changes to `folder` durable, up to the one numbered `last`.
    pub fn sync(&mut self, folder: &Path, last: u64) {
        let covers = |(number, change): &mut (u64, Change)| {
            *number <= last && change[0].0.parent() == Some(folder)
        };
        for (_, change) in self.unsynced.extract_if(.., covers) {
            apply(&mut self.durable, &change);
        }
    }

    pub fn lose_power(&mut self, kept: f64, random: &mut Rng) {
        for (_, change) in self.unsynced.drain(..).filter(|_| random.f64() < kept) {
            apply(&mut self.durable, &change);
        }
        // A folder that is lost takes what is in it along. Parents sort before their children.
        self.names.clear();
        for (path, node) in &self.durable {
            if path
                .parent()
                .is_none_or(|parent| self.names.contains_key(parent))
            {
                self.names.insert(path.clone(), node.clone());
            }
        }
        self.durable.clone_from(&self.names);
        for (_, inode) in self.inodes() {
            lock(inode).lose_power(kept, random);
        }
    }

    /// Removes a file or a folder behind the broker's back, for good.
    pub fn erase(&mut self, path: &Path) {
        self.names.retain(|name, _| !name.starts_with(path));
        self.durable.retain(|name, _| !name.starts_with(path));
        (self.unsynced)
            .retain(|(_, change)| !change.iter().any(|(name, _)| name.starts_with(path)));
    }

    pub fn used(&self) -> u64 {
        let named = self.inodes().map(|(_, inode)| inode.clone());
        let open = (self.open.iter()).filter_map(|open| Some(open.upgrade()?.0.clone()));
        let mut inodes: Vec<_> = named.chain(open).collect();
        inodes.sort_by_key(Arc::as_ptr);
        inodes.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let sizes = inodes.iter().map(|inode| lock(inode));
        sizes
            .map(|inode| inode.cache.len().saturating_sub(inode.discarded) as u64)
            .sum()
    }
}

fn apply(names: &mut BTreeMap<PathBuf, Node>, change: &Change) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), node.clone()),
            None => names.remove(path),
        };
    }
}
