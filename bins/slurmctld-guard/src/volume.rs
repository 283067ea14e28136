//! The layout of the volume, and taking the state over from an earlier guard.
//!
//! ```text
//! clustername              stops a slurmctld that is started here without the guard
//! guard.v1/lease/ticket.7
//! guard.v1/term.7/state.7/ what slurmctld knows as StateSaveLocation
//! ```
//!
//! There is only ever one `term.N`. A takeover first renames it, which breaks every path that an
//! earlier slurmctld or guard could use, also one frozen in the middle of its own takeover. Inside
//! it, the highest `state.N` is the state. So a crash at any step leaves nothing to undo.

use std::fs;
use std::path::{Path, PathBuf};

use health_core::lease::{GuardReport, Term};

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::tickets::TicketDir;
use crate::{jobs, log};

const LAYOUT_PREFIX: &str = "guard.v";
const LAYOUT_VERSION: u32 = 1;
const CLUSTER_NAME: &str = "clustername";
/// slurmctld refuses a state directory of another cluster, and prints this name.
const TRIPWIRE: &[u8] = b"moved-by-slurmctld-guard";

#[derive(Clone)]
pub struct Volume {
    root: PathBuf,
    layout: PathBuf,
}

impl Volume {
    pub fn open(path: &Path) -> Result<Self> {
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
    pub fn take_over(&self, term: Term, released: &[Term]) -> Result<(PathBuf, GuardReport)> {
        let home = self.seize(term)?;
        let (last_writer, previous) = match files::numbered(&home, "state.")?.pop() {
            Some((number, path)) => (Term(number), path),
            None => (Term(0), self.adopt(&home)?),
        };
        let stray = self.root.join(jobs::JOB_STATE);
        if files::exists(&stray)? {
            return Err(Error::TwoStates { stray, guarded: previous });
        }

        let state = home.join(format!("state.{term}"));
        let audit = jobs::Audit::of(&previous)?;
        if released.contains(&last_writer) && audit.lost.is_empty() {
            files::rename(&previous, &state)?;
        } else {
            // A rename is not enough for a writer that holds the directory itself, as NFS does.
            let draft = home.join(format!("draft.{term}"));
            files::link_tree(&previous, &draft)?;
            audit.set_lost_jobs_aside(&draft, term)?;
            files::sync_file_system(&draft)?;
            files::rename(&draft, &state)?;
        }
        drop_unfinished_saves(&state)?;
        drop_empty_cluster_name(&state)?;
        audit.free_passed_ids(&state)?;
        files::sync(&home)?;
        remove_all_but(&home, &state)?;

        let report = audit.report(&state, term)?;
        Ok((state, report))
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
        if files::exists(&self.root.join(jobs::JOB_STATE))? {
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

    /// All but our own files and the file system's, such as `.snapshot`.
    fn slurms_entries(&self) -> Result<Vec<files::Entry>> {
        let mut entries = files::list(&self.root)?;
        entries.retain(|files::Entry { name, .. }| {
            !(name.starts_with('.')
                || name.starts_with(LAYOUT_PREFIX)
                || ["lost+found", CLUSTER_NAME].contains(&name.as_str()))
        });
        Ok(entries)
    }
}

/// A frozen slurmctld may have a `.new` file open, and the next save would reuse its inode.
fn drop_unfinished_saves(state: &Path) -> Result<()> {
    for entry in files::list(state)? {
        if !entry.is_dir && entry.name.ends_with(".new") {
            fs::remove_file(&entry.path).context("remove", &entry.path)?;
        }
    }
    Ok(())
}

/// Slurm does not sync this file. After a power cut it may be empty, and slurmctld refuses that.
fn drop_empty_cluster_name(state: &Path) -> Result<()> {
    let path = state.join(CLUSTER_NAME);
    match optional(fs::metadata(&path)).context("read", &path)? {
        Some(file) if file.len() == 0 => fs::remove_file(&path).context("remove", &path),
        _ => Ok(()),
    }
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
