//! The layout of the volume.
//!
//! ```text
//! clustername              stops a slurmctld that is started here without the guard
//! guard.v1/lease/ticket.7
//! guard.v1/snapshots/
//! guard.v1/term.7/durable.7 exists while every answer of term 7 has waited for the disk
//! guard.v1/term.7/state.7/ what slurmctld knows as StateSaveLocation
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use health_core::lease::Term;
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::state_dir::{CLUSTER_NAME, JOB_STATE};
use crate::tickets::TicketDir;

const LAYOUT_PREFIX: &str = "guard.v";
const LAYOUT_VERSION: u32 = 1;

#[derive(Clone)]
pub struct Volume {
    root: PathBuf,
    layout: PathBuf,
}

/// In bytes.
pub struct Space {
    pub total: u64,
    pub free: u64,
}

/// The state of the term that holds the lease.
#[derive(Clone)]
pub struct TermState {
    pub dir: PathBuf,
    term_dir: PathBuf,
    term: Term,
}

impl TermState {
    pub fn new(dir: PathBuf, term_dir: PathBuf, term: Term) -> Self {
        Self { dir, term_dir, term }
    }

    /// Tells the next guard whether jobs that it finds unsaved may have been acknowledged.
    pub fn mark_durable(&self, is_durable: bool) -> Result<()> {
        let mark = durable_mark(&self.term_dir, self.term);
        match is_durable {
            true => files::write_synced(&mark, b"")?,
            false => _ = optional(fs::remove_file(&mark)).context("remove", &mark)?,
        }
        files::sync(&self.term_dir)
    }
}

impl Volume {
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(mount) = path.parent().filter(|parent| is_empty_mount(parent)) {
            // Slinky leaves it to slurmctld to make the state's directory in a new volume.
            files::create_dir_like(path, mount)?;
        }
        let root = optional(path.canonicalize()).context("resolve", path)?;
        let root = root.filter(|root| root.is_dir()).ok_or_else(|| Error::NoVolume(path.into()))?;
        match files::numbered::<u32>(&root, LAYOUT_PREFIX)?.pop() {
            Some((version, path)) if version > LAYOUT_VERSION => Err(Error::NewerLayout(path)),
            _ => Ok(Self { layout: root.join(format!("{LAYOUT_PREFIX}{LAYOUT_VERSION}")), root }),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn layout(&self) -> &Path {
        &self.layout
    }

    pub fn space(&self) -> Result<Space> {
        let disk = rustix::fs::statvfs(&self.root).context("measure", &self.root)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Ok(Space { total: bytes(disk.f_blocks), free: bytes(disk.f_bavail) })
    }

    /// For reading without the lease. A takeover moves it away.
    pub fn present_state(&self) -> Result<PathBuf> {
        let never_guarded = || Error::NeverGuarded(self.root.clone());
        if !files::exists(&self.layout)? {
            return Err(never_guarded());
        }
        let last = files::numbered::<u64>(&self.term_dir()?.1, "state.")?.pop();
        last.map(|(_, path)| path).ok_or_else(never_guarded)
    }

    /// Lets a guard start where the state has been deleted. Only a restore may ask for that.
    pub fn replace_missing_term(&self) -> Result<()> {
        match self.term_dir() {
            Err(Error::NoState(_)) => {
                files::create_dir_like(&self.layout.join("term.0"), &self.root)
            }
            found => found.map(drop),
        }
    }

    pub fn tickets(&self) -> TicketDir {
        TicketDir(self.layout.join("lease"))
    }

    /// Creates the layout in one rename, so that two first starts cannot make a `term.N` each.
    pub fn lay_out(&self, pod: &str) -> Result<()> {
        if files::exists(&self.layout)? {
            return Ok(());
        }
        self.refuse_state_below()?;
        let draft = self.root.join(format!(".guard.{pod}"));
        for dir in [draft.clone(), draft.join("lease"), draft.join("term.0")] {
            files::create_dir_like(&dir, &self.root)?;
        }
        match files::rename(&draft, &self.layout) {
            Err(_) if files::exists(&self.layout)? => {
                fs::remove_dir_all(&draft).context("remove", &draft)
            }
            renamed => renamed,
        }
    }

    /// The last guard that began a takeover.
    pub fn last_term(&self) -> Result<Term> {
        Ok(self.term_dir()?.0)
    }

    pub fn term_dir(&self) -> Result<(Term, PathBuf)> {
        let last = files::numbered(&self.layout, "term.")?.pop();
        last.map(|(n, path)| (Term(n), path)).ok_or_else(|| Error::NoState(self.layout.clone()))
    }

    /// Adopting the parent of StateSaveLocation would start slurmctld with an empty queue.
    fn refuse_state_below(&self) -> Result<()> {
        if files::exists(&self.root.join(JOB_STATE))? {
            return Ok(());
        }
        let entries = self.entries_to_adopt()?;
        for entry in &entries {
            if entry.is_dir && files::exists(&entry.path.join(CLUSTER_NAME))? {
                return Err(Error::StateBelow(entry.path.clone()));
            }
        }
        match entries.into_iter().next() {
            Some(entry) if !files::exists(&self.root.join(CLUSTER_NAME))? => {
                Err(Error::NotSlurms(entry.path))
            }
            _ => Ok(()),
        }
    }

    /// All but our own files, the file system's, such as `.snapshot`, and what is mounted here,
    /// such as Soperator's JWT key.
    pub fn entries_to_adopt(&self) -> Result<Vec<files::Entry>> {
        let mut entries = files::list(&self.root)?;
        entries.retain(|files::Entry { name, path, is_dir }| {
            !(name.starts_with('.')
                || (!is_dir && is_mount_point(path))
                || name.starts_with(LAYOUT_PREFIX)
                || ["lost+found", CLUSTER_NAME].contains(&name.as_str()))
        });
        Ok(entries)
    }
}

pub fn durable_mark(term_dir: &Path, term: Term) -> PathBuf {
    term_dir.join(format!("durable.{term}"))
}

/// Device numbers do not tell: on overlayfs, a file's differs from its directory's.
fn is_mount_point(path: &Path) -> bool {
    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|file| file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Elsewhere a missing directory may mean a mistyped name, or a volume that is not mounted.
fn is_empty_mount(dir: &Path) -> bool {
    let is_blank = |entry: &files::Entry| entry.name == "lost+found" || entry.name.starts_with('.');
    is_mount_point(dir) && files::list(dir).is_ok_and(|all| all.iter().all(is_blank))
}
