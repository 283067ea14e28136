//! Replaces the site's files, and gives back the very same ones.
//!
//! An original is kept as a hidden hard link beside its replacement. So it comes back with its
//! owner, times and labels, by a rename, which needs no room on the disk. A ledger names every
//! path before it is touched, so a power loss at any point loses nothing.
//!
//! What somebody else writes to a replaced file is set aside in the same way. It cannot stay, as
//! the profile must be in force, nor become the original, as it may be built on the profile's text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flurm_core::ports::{PortError, PortResult};
use flurm_os::Access;
use serde::{Deserialize, Serialize};

use crate::files::{self, cannot};
use crate::{Layout, StateFile, slurm_conf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Replacement {
    File(Vec<u8>, Access),
    Nothing,
    /// The same for a slurm.conf. One that the site writes meanwhile becomes the original.
    SetAside,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Ledger {
    files: BTreeMap<PathBuf, Entry>,
    /// The edits that were kept as copies, each with the path that it was made to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    edits: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    existed: bool,
    /// The directories that were made for it, deepest first.
    directories: Vec<PathBuf>,
    /// The replacement as it was last seen in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stamp: Option<Stamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_set_aside: bool,
}

/// Changes with every write. Unlike a checksum, it tells nothing about a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    modified: (i64, i64),
    size: u64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok()?;
        Some(Self { modified: (file.mtime(), file.mtime_nsec()), size: file.size() })
    }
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
        let lock = Self::lock(layout)?;
        Ok(Self { _lock: Some(lock), ..Self::look(layout)? })
    }

    /// Waits until nobody else applies any part of a profile.
    pub(super) fn lock(layout: &Layout) -> PortResult<File> {
        files::lock(&layout.run_dir().join("profile.lock"))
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

    /// The copy and the path of each edit that nobody has removed yet.
    pub(super) fn edits(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let edits = self.ledger.edits.iter().map(|(copy, path)| (copy.as_path(), path.as_path()));
        edits.filter(|(copy, _)| files::exists(&self.layout.path(copy)))
    }

    /// Makes these the replaced files, and restores all others.
    pub(super) fn set(&mut self, wanted: &[(PathBuf, Replacement)]) -> PortResult<()> {
        let mut unwanted = self.ledger.files.clone();
        unwanted.retain(|path, _| wanted.iter().all(|(kept, _)| kept != path));
        for (path, entry) in &unwanted {
            self.restore(path, entry)?;
        }
        // Directories go last, because several files may share one that was made for the first.
        let made = unwanted.values().flat_map(|entry| &entry.directories);
        for directory in made.collect::<BTreeSet<_>>().into_iter().rev() {
            // This fails, harmlessly, if the site has put something in it.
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
        if entry.is_set_aside && slurm_conf::is_whole(&real) {
            return files::remove(&kept(&real));
        }
        // An entry of an earlier release has no stamp until the first check, so an edit cannot be told.
        if entry.stamp.is_some() || entry.is_set_aside {
            self.keep_edit(path)?;
        }
        self.changed.insert(path.to_owned());
        if !entry.existed {
            return files::remove(&real);
        }
        let kept = kept(&real);
        if files::exists(&kept) {
            let renamed = fs::rename(&kept, &real).and_then(|()| flurm_os::sync_parent(&real));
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
            Replacement::Nothing | Replacement::SetAside => !files::exists(&real),
            Replacement::File(bytes, access) => {
                access.holds_for(&real) && files::read(&real)?.as_ref() == Some(bytes)
            }
        };
        if is_in_force {
            self.note_stamp(path);
            return Ok(());
        }
        let kept = kept(&real);
        if !self.ledger.files.contains_key(path) {
            // If an original is there already, the ledger that listed it was lost.
            let existed = files::exists(&real) || files::exists(&kept);
            let directories = real.parent().map(files::missing_directories).unwrap_or_default();
            let is_set_aside = *replacement == Replacement::SetAside;
            let entry = Entry { existed, directories, stamp: None, is_set_aside };
            self.ledger.files.insert(path.to_owned(), entry);
            self.file.save_record(&self.ledger)?;
        }
        if *replacement == Replacement::SetAside && slurm_conf::is_whole(&real) {
            let renamed = fs::rename(&real, &kept).and_then(|()| flurm_os::sync_parent(&kept));
            return renamed.map_err(cannot("set aside", &real));
        }
        let existed = self.ledger.files.get(path).is_some_and(|entry| entry.existed);
        if existed && files::exists(&real) && !files::exists(&kept) {
            let linked = fs::hard_link(&real, &kept).and_then(|()| flurm_os::sync_parent(&kept));
            linked.map_err(cannot("keep the original of", &real))?;
        }
        self.keep_edit(path)?;
        self.changed.insert(path.to_owned());
        match replacement {
            Replacement::Nothing | Replacement::SetAside => files::remove(&real),
            Replacement::File(bytes, access) => {
                files::write(&real, bytes, *access).map_err(cannot("write", &real))
            }
        }?;
        self.note_stamp(path);
        Ok(())
    }

    fn note_stamp(&mut self, path: &Path) {
        let stamp = Stamp::of(&self.layout.path(path));
        if let Some(entry) = self.ledger.files.get_mut(path).filter(|it| it.stamp != stamp) {
            entry.stamp = stamp;
            // If the stamp cannot be saved, the worst result is a needless copy of the file.
            let _ = self.file.save_record(&self.ledger);
        }
    }

    /// Gives the file a second name if somebody else has written it, and its text is nowhere else.
    fn keep_edit(&mut self, path: &Path) -> PortResult<()> {
        let real = self.layout.path(path);
        let (Some(entry), Some(stamp)) = (self.ledger.files.get(path), Stamp::of(&real)) else {
            return Ok(());
        };
        let is_untouched = entry.existed && !files::exists(&kept(&real));
        // Earlier releases noted no stamp, and worded the motd's time in another way.
        let is_ours = entry.stamp.map_or(path == Path::new(super::MOTD), |ours| ours == stamp);
        if is_ours || is_untouched || real.is_dir() || is_same(&real, &kept(&real)) {
            return Ok(());
        }
        let mut names =
            (1_u64..).map(|number| flurm_os::hidden_sibling(path, &format!("edit-{number}")));
        let is_free_or_same = |copy: &PathBuf| {
            let copy = self.layout.path(copy);
            !files::exists(&copy) || is_same(&real, &copy)
        };
        let copy = names.find(is_free_or_same).unwrap_or_default();
        let real_copy = self.layout.path(&copy);
        if !files::exists(&real_copy) {
            let linked =
                fs::hard_link(&real, &real_copy).and_then(|()| flurm_os::sync_parent(&real));
            linked.map_err(cannot("keep the edit of", &real))?;
        }
        self.ledger.edits.retain(|copy, _| files::exists(&self.layout.path(copy)));
        self.ledger.edits.insert(copy, path.to_owned());
        self.file.save_record(&self.ledger)
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    match (one.read_link(), other.read_link()) {
        (Err(_), Err(_)) => {
            fs::read(one).is_ok_and(|it| fs::read(other).is_ok_and(|too| it == too))
        }
        (one, other) => one.ok() == other.ok(),
    }
}

fn kept(path: &Path) -> PathBuf {
    flurm_os::hidden_sibling(path, "original")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_ledger_keeps_its_format() {
        let golden = include_str!("../../tests/golden/replaced-files-v1.json");
        crate::store::tests::is_written_as::<super::Ledger>(golden);
    }
}
