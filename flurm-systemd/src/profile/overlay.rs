//! Replaces the site's files, and gives back the very same ones.
//!
//! An original is kept as a hidden hard link beside its replacement. So it comes back with its
//! owner, times and labels, by a rename, which needs no room on the disk. A ledger names every
//! path before it is touched, so a power loss at any point loses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flurm_core::ports::{PortError, PortResult};
use serde::{Deserialize, Serialize};

use crate::files::{self, Access, cannot};
use crate::{Layout, StateFile};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Replacement {
    File(Vec<u8>, Access),
    Nothing,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Ledger {
    files: BTreeMap<PathBuf, Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    existed: bool,
    /// The directories that were made for it, deepest first.
    directories: Vec<PathBuf>,
}

pub(super) struct Overlay<'a> {
    layout: &'a Layout,
    file: StateFile,
    ledger: Ledger,
    changed: BTreeSet<PathBuf>,
    _lock: Option<File>,
}

impl<'a> Overlay<'a> {
    pub(super) fn open(layout: &'a Layout) -> PortResult<Self> {
        let lock = files::lock(&layout.run_dir().join("profile.lock"))?;
        Ok(Self { _lock: Some(lock), ..Self::look(layout)? })
    }

    /// For reading only, which needs no root.
    pub(super) fn look(layout: &'a Layout) -> PortResult<Self> {
        let file = StateFile::named(layout, "replaced-files.json");
        let ledger = file.load_record()?.unwrap_or_default();
        Ok(Self { layout, file, ledger, changed: BTreeSet::new(), _lock: None })
    }

    /// Where the site's own version of `path` is now. There may be none.
    pub(super) fn original(&self, path: &Path) -> PathBuf {
        let real = self.layout.path(path);
        let kept = kept(&real);
        let is_ours = self.ledger.files.get(path).is_some_and(|entry| !entry.existed);
        if is_ours || files::exists(&kept) { kept } else { real }
    }

    pub(super) fn has_changed(&self, path: &Path) -> bool {
        self.changed.contains(path)
    }

    /// Makes these the replaced files, and restores all others.
    pub(super) fn set(&mut self, wanted: &[(PathBuf, Replacement)]) -> PortResult<()> {
        let mut unwanted = self.ledger.files.clone();
        unwanted.retain(|path, _| wanted.iter().all(|(kept, _)| kept != path));
        for (path, entry) in &unwanted {
            self.restore(path, entry)?;
        }
        // Only now: several files may share a directory that was made for the first.
        let made = unwanted.values().flat_map(|entry| &entry.directories);
        for directory in made.collect::<BTreeSet<_>>().into_iter().rev() {
            // It stays if the site has put something in it.
            let _ = fs::remove_dir(directory);
        }
        if !unwanted.is_empty() {
            self.ledger.files.retain(|path, _| !unwanted.contains_key(path));
            self.file.save_record(&self.ledger)?;
        }
        // One that cannot be written must not hold up the others.
        let outcomes: Vec<_> = wanted.iter().map(|(path, new)| self.replace(path, new)).collect();
        outcomes.into_iter().collect()
    }

    /// Makes a replacement the site's own file.
    pub(super) fn keep_for_good(&mut self, path: &Path) -> PortResult<()> {
        let real = self.layout.path(path);
        if !files::exists(&real) || self.ledger.files.remove(path).is_none() {
            return Ok(());
        }
        self.file.save_record(&self.ledger)?;
        files::remove(&kept(&real))
    }

    fn restore(&mut self, path: &Path, entry: &Entry) -> PortResult<()> {
        let real = self.layout.path(path);
        self.changed.insert(path.to_owned());
        if !entry.existed {
            return files::remove(&real);
        }
        let kept = kept(&real);
        if files::exists(&kept) {
            let renamed = fs::rename(&kept, &real).and_then(|()| files::sync_parent(&real));
            renamed.map_err(cannot("restore", &real))?;
        }
        // A rename between two names of one file does nothing.
        files::remove(&kept)
    }

    fn replace(&mut self, path: &Path, replacement: &Replacement) -> PortResult<()> {
        let real = self.layout.path(path);
        if real.is_dir() {
            let path = path.display();
            return Err(PortError::Refused(format!("{path} is a directory: name a file in it")));
        }
        let is_in_force = match replacement {
            Replacement::Nothing => !files::exists(&real),
            Replacement::File(bytes, access) => {
                access.holds_for(&real) && files::read(&real)?.as_ref() == Some(bytes)
            }
        };
        if is_in_force {
            return Ok(());
        }
        let kept = kept(&real);
        if !self.ledger.files.contains_key(path) {
            // An original that is kept already is from a ledger that was lost.
            let existed = files::exists(&real) || files::exists(&kept);
            let directories = real.parent().map(files::missing_directories).unwrap_or_default();
            self.ledger.files.insert(path.to_owned(), Entry { existed, directories });
            self.file.save_record(&self.ledger)?;
        }
        let existed = self.ledger.files.get(path).is_some_and(|entry| entry.existed);
        if existed && files::exists(&real) && !files::exists(&kept) {
            let linked = fs::hard_link(&real, &kept).and_then(|()| files::sync_parent(&kept));
            linked.map_err(cannot("keep the original of", &real))?;
        }
        self.changed.insert(path.to_owned());
        match replacement {
            Replacement::Nothing => files::remove(&real),
            Replacement::File(bytes, access) => {
                files::write(&real, bytes, *access).map_err(cannot("write", &real))
            }
        }
    }
}

fn kept(path: &Path) -> PathBuf {
    files::beside(path, "original")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_ledger_keeps_its_format() {
        let golden = include_str!("../../tests/golden/replaced-files-v1.json");
        crate::store::tests::is_written_as::<super::Ledger>(golden);
    }
}
