//! An ext4 file system on a loop device of the test's own, which can fill, stall or lose power.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use rustix::ioctl::{Opcode, Setter, ioctl, opcode};
use tempfile::TempDir;

use super::wait::poll;

const EXT4_IOC_SHUTDOWN: Opcode = opcode::read::<u32>(b'X', 125);
/// Stop at once, writing out neither data nor the journal.
const EXT4_GOING_FLAGS_NOLOGFLUSH: u32 = 2;
/// The image is sparse, so only what is written takes room.
const IMAGE_BYTES: u64 = 8 << 30;

pub struct LoopDisk {
    folder: TempDir,
    is_mounted: bool,
}

impl LoopDisk {
    /// `None`, after saying why, where this cannot run. As root in CI, that is a failure instead.
    pub fn new_or_skip() -> Option<Self> {
        Self::sized_or_skip(IMAGE_BYTES)
    }

    pub fn sized_or_skip(bytes: u64) -> Option<Self> {
        let is_root = rustix::process::geteuid().is_root();
        let disk = if is_root {
            Self::new(bytes)
        } else {
            Err("it needs root".into())
        };
        disk.inspect_err(|reason| {
            let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
            assert!(!(is_root && is_ci), "cannot make a loop disk: {reason}");
            super::report_skip(reason);
        })
        .ok()
    }

    fn new(bytes: u64) -> Result<Self, String> {
        let mut disk = Self {
            folder: TempDir::new().unwrap(),
            is_mounted: false,
        };
        File::create(disk.image()).unwrap().set_len(bytes).unwrap();
        fs::create_dir(disk.root()).unwrap();
        let lazily = ["-E", "lazy_itable_init=1,lazy_journal_init=1"];
        run(Command::new("mkfs.ext4")
            .arg("-q")
            .args(lazily)
            .arg(disk.image()))?;
        disk.mount()?;
        Ok(disk)
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("mounted")
    }

    fn image(&self) -> PathBuf {
        self.folder.path().join("ext4.img")
    }

    /// A shutdown or a freeze stops whichever file system it is given, so be sure that it is ours.
    fn open_own_root(&self) -> File {
        let root = File::open(self.root()).unwrap();
        let device_of = |file: &File| rustix::fs::fstat(file).unwrap().st_dev;
        assert_ne!(
            device_of(&root),
            device_of(&File::open(self.folder.path()).unwrap())
        );
        root
    }

    /// Every write waits until the result is dropped.
    pub fn freeze(&self) -> Frozen<'_> {
        self.open_own_root();
        run(Command::new("fsfreeze").arg("--freeze").arg(self.root())).unwrap();
        Frozen(self)
    }

    /// From here on nothing reaches the disk, and every write and sync fails.
    #[allow(unsafe_code)]
    pub fn cut_power(&self) {
        let root = self.open_own_root();
        // SAFETY: EXT4_IOC_SHUTDOWN reads one u32 through its argument during the call and keeps
        // nothing. `Setter` owns that u32 until the call returns.
        unsafe {
            ioctl(
                &root,
                Setter::<EXT4_IOC_SHUTDOWN, u32>::new(EXT4_GOING_FLAGS_NOLOGFLUSH),
            )
        }
        .expect("ext4 shuts down");
    }

    /// Mounts the disk afresh, which drops every page that was not synced.
    pub fn restore_power(&mut self) {
        self.unmount().unwrap();
        self.mount().unwrap();
    }

    /// With `-o loop` the kernel frees the loop device when the file system is unmounted.
    fn mount(&mut self) -> Result<(), String> {
        let options = ["-t", "ext4", "-o", "loop,noinit_itable"];
        run(Command::new("mount")
            .args(options)
            .arg(self.image())
            .arg(self.root()))?;
        self.is_mounted = true;
        Ok(())
    }

    fn unmount(&mut self) -> Result<(), String> {
        let unmount = || run(Command::new("umount").arg(self.root()));
        // The kernel releases a dead process's ring, and the files in it, a little later.
        poll(|| unmount().ok()).map_or_else(unmount, Ok)?;
        self.is_mounted = false;
        Ok(())
    }
}

impl Drop for LoopDisk {
    fn drop(&mut self) {
        if self.is_mounted && self.unmount().is_err() {
            let detached = run(Command::new("umount").arg("--lazy").arg(self.root()));
            eprintln!(
                "{} stayed busy; detaching it gave {detached:?}",
                self.root().display()
            );
        }
    }
}

pub struct Frozen<'a>(&'a LoopDisk);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        if let Err(error) = run(Command::new("fsfreeze")
            .arg("--unfreeze")
            .arg(self.0.root()))
        {
            eprintln!("the disk stays frozen: {error}");
        }
    }
}

fn run(command: &mut Command) -> Result<(), String> {
    match command.output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!(
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => Err(format!("{command:?}: {error}")),
    }
}
