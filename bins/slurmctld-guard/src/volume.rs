//! The layout of the volume, and taking the state over from an earlier guard.
//!
//! ```text
//! clustername              stops a slurmctld that is started here without the guard
//! guard.v1/lease/ticket.7
//! guard.v1/snapshots/
//! guard.v1/term.7/durable.7 exists while every answer of term 7 has waited for the disk
//! guard.v1/term.7/state.7/ what slurmctld knows as StateSaveLocation
//! ```
//!
//! There is only ever one `term.N`. A takeover first renames it, which breaks every path that an
//! earlier slurmctld or guard could use, also one frozen in the middle of its own takeover. Inside
//! it, the highest `state.N` is the state. So a crash at any step leaves nothing to undo.

use std::fs;
use std::path::{Path, PathBuf};

use health_core::lease::{GuardReport, Term};
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::state_dir::{self, CLUSTER_NAME, JOB_STATE};
use crate::tickets::TicketDir;
use crate::{jobs, log};

const LAYOUT_PREFIX: &str = "guard.v";
const LAYOUT_VERSION: u32 = 1;
/// slurmctld refuses a state directory of another cluster, and prints this name.
const TRIPWIRE: &[u8] = b"moved-by-slurmctld-guard";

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

/// Given the old state, fills an empty directory with the one that is to take its place.
pub type Replacement<'a> = &'a dyn Fn(&Path, &Path) -> Result<()>;

/// The state of the term that holds the lease.
#[derive(Clone)]
pub struct State {
    pub dir: PathBuf,
    home: PathBuf,
    term: Term,
}

impl State {
    /// Tells the next guard whether jobs that it finds unsaved may have been acknowledged.
    pub fn mark_durable(&self, is_durable: bool) -> Result<()> {
        let mark = durable_mark(&self.home, self.term);
        match is_durable {
            true => files::write_synced(&mark, b"")?,
            false => _ = optional(fs::remove_file(&mark)).context("remove", &mark)?,
        }
        files::sync(&self.home)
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

    /// Returns a state directory that no earlier slurmctld can reach.
    ///
    /// `released` are the terms whose processes are known to have ended.
    pub fn take_over(
        &self,
        term: Term,
        released: &[Term],
        replacement: Option<Replacement>,
    ) -> Result<(State, GuardReport)> {
        let home = self.seize(term)?;
        let (last_writer, previous) = match files::numbered(&home, "state.")?.pop() {
            Some((number, path)) => (Term(number), path),
            None => (Term(0), self.adopt(&home)?),
        };
        let stray = self.root.join(JOB_STATE);
        if files::exists(&stray)? {
            return Err(Error::TwoStates { stray, guarded: previous });
        }

        let state = home.join(format!("state.{term}"));
        let was_durable = files::exists(&durable_mark(&home, last_writer))?;
        let audit = match replacement {
            Some(_) => jobs::Audit::default(),
            None => jobs::Audit::of(&previous, was_durable)?,
        };
        if replacement.is_none() && released.contains(&last_writer) && audit.is_clean() {
            if !was_durable {
                files::sync_file_system(&previous)?;
            }
            files::rename(&previous, &state)?;
        } else {
            // A rename is not enough for a writer that holds the directory itself, as NFS does.
            let draft = home.join(format!("draft.{term}"));
            files::create_dir_like(&draft, &previous)?;
            if let Err(error) = replacement.unwrap_or(&files::link_tree)(&previous, &draft) {
                // Half a snapshot may have filled the volume, and the next start needs room.
                _ = fs::remove_dir_all(&draft);
                return Err(error);
            }
            audit.repair(&draft, term)?;
            files::sync_file_system(&draft)?;
            files::rename(&draft, &state)?;
        }
        state_dir::tidy(&state)?;
        audit.free_passed_ids(&state)?;
        files::sync(&home)?;
        remove_all_but(&home, &state)?;

        let report = audit.report(&state, term)?;
        Ok((State { dir: state, home, term }, report))
    }

    fn term_dir(&self) -> Result<(Term, PathBuf)> {
        let last = files::numbered(&self.layout, "term.")?.pop();
        last.map(|(n, path)| (Term(n), path)).ok_or_else(|| Error::NoState(self.layout.clone()))
    }

    fn seize(&self, term: Term) -> Result<PathBuf> {
        let (owner, current) = self.term_dir()?;
        if owner >= term {
            return Err(Error::LeaseLost);
        }
        let home = self.layout.join(format!("term.{term}"));
        files::rename(&current, &home)?;
        files::sync(&self.layout)?;
        Ok(home)
    }

    /// Moves what an unguarded slurmctld left at the top of the volume into `state.0`.
    fn adopt(&self, home: &Path) -> Result<PathBuf> {
        let (adopted, state) = (home.join("adopted"), home.join("state.0"));
        files::create_dir_like(&adopted, &self.root)?;

        // The tripwire goes in first: half a state must never be started on.
        let name_file = self.root.join(CLUSTER_NAME);
        let name = optional(fs::read(&name_file)).context("read", &name_file)?;
        if name.as_deref() != Some(TRIPWIRE) {
            let kept = adopted.join(CLUSTER_NAME);
            if name.is_some() && !files::exists(&kept)? {
                fs::hard_link(&name_file, kept).context("hard-link", &name_file)?;
                log::note(format!("adopting the state in {}", self.root.display()));
            }
            let tripwire = home.join(CLUSTER_NAME);
            files::write_synced(&tripwire, TRIPWIRE)?;
            files::rename(&tripwire, &name_file)?;
        }
        for entry in self.slurms_entries()? {
            files::rename(&entry.path, &entry.within(&adopted))?;
        }
        files::sync_file_system(&adopted)?;
        files::rename(&adopted, &state)?;
        Ok(state)
    }

    /// Adopting the parent of StateSaveLocation would start slurmctld with an empty queue.
    fn refuse_state_below(&self) -> Result<()> {
        if files::exists(&self.root.join(JOB_STATE))? {
            return Ok(());
        }
        let entries = self.slurms_entries()?;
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
    fn slurms_entries(&self) -> Result<Vec<files::Entry>> {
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

fn durable_mark(home: &Path, term: Term) -> PathBuf {
    home.join(format!("durable.{term}"))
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

fn remove_all_but(home: &Path, state: &Path) -> Result<()> {
    for entry in files::list(home)?.into_iter().filter(|entry| entry.path != state) {
        let remove = if entry.is_dir { fs::remove_dir_all } else { fs::remove_file };
        // NFS keeps a file that is still open. Nothing reads what is left, and it is tried again.
        if let Err(error) = remove(&entry.path).context("remove", &entry.path) {
            log::note(error.to_string());
        }
    }
    Ok(())
}
