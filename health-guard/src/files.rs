//! File operations whose errors name their path.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use flurm_os::{Access, replace_file};
use rustix::fs::{Advice, fadvise};

use crate::error::{Context, Result};

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(optional(fs::symlink_metadata(path)).context("look at", path)?.is_some())
}

pub struct Entry {
    /// For matching only: bytes that are not UTF-8 are replaced.
    pub name: String,
    pub path: PathBuf,
    pub is_dir: bool,
}

impl Entry {
    /// The same name in another directory.
    pub fn within(&self, dir: &Path) -> PathBuf {
        dir.join(self.path.file_name().unwrap_or_default())
    }
}

/// Leaves out an entry that goes away before its type is known, as those of `/proc` often do.
pub fn list(dir: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir).context("list", dir)? {
        let entry = entry.context("list", dir)?;
        if let Some(kind) = optional(entry.file_type()).context("list", dir)? {
            let name = entry.file_name().to_string_lossy().into_owned();
            entries.push(Entry { name, path: entry.path(), is_dir: kind.is_dir() });
        }
    }
    Ok(entries)
}

/// The entries named `<prefix><number>`, in ascending order.
pub fn numbered<N: FromStr + Ord>(dir: &Path, prefix: &str) -> Result<Vec<(N, PathBuf)>> {
    let number = |entry: Entry| Some((entry.name.strip_prefix(prefix)?.parse().ok()?, entry.path));
    let mut found: Vec<_> = list(dir)?.into_iter().filter_map(number).collect();
    found.sort();
    Ok(found)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).context("rename", from)
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).context("sync", path)
}

/// Starts to write a file out, and does not wait. Files that are started together and then synced
/// share one commit of the journal.
pub fn start_writeback(path: &Path) {
    if let Ok(file) = File::open(path) {
        _ = fadvise(file, 0, None, Advice::DontNeed);
    }
}

pub fn write_synced(path: &Path, contents: &[u8]) -> Result<()> {
    let write = |mut file: File| file.write_all(contents).and_then(|()| file.sync_all());
    File::create(path).and_then(write).context("write", path)
}

/// Replaces a file so that a reader, or the disk after a power cut, has the old one or the new.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    replace_file(path, contents, Access::PUBLIC).context("write", path)
}

/// Makes sure of a directory with the mode of `model` and, if we are root, its owner.
///
/// Never creates a parent: a missing one means that a successor has taken it away.
pub fn create_dir_like(path: &Path, model: &Path) -> Result<()> {
    let model = fs::metadata(model).context("look at", model)?;
    match fs::create_dir(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created.context("create", path)?,
    }
    own_like(path, &model)?;
    fs::set_permissions(path, model.permissions()).context("set the mode of", path)
}

/// If we are root, gives `path` to the owner of `model`.
pub fn own_like(path: &Path, model: &fs::Metadata) -> Result<()> {
    if rustix::process::geteuid().is_root() {
        chown(path, Some(model.uid()), Some(model.gid())).context("set the owner of", path)?;
    }
    Ok(())
}

/// Builds new directories at `to` that hold the very same files as those at `from`.
pub fn link_tree(from: &Path, to: &Path) -> Result<()> {
    create_dir_like(to, from)?;
    for entry in list(from)? {
        if entry.is_dir {
            link_tree(&entry.path, &entry.within(to))?;
        } else {
            fs::hard_link(&entry.path, entry.within(to)).context("hard-link", &entry.path)?;
        }
    }
    Ok(())
}

/// Flushes the whole file system, which is far cheaper than one sync for each new directory.
pub fn sync_file_system(path: &Path) -> Result<()> {
    rustix::fs::syncfs(File::open(path).context("open", path)?).context("sync", path)
}
