//! Takes the state over from an earlier guard, or from a slurmctld that had none.
//!
//! There is only ever one `term.N`. A takeover first renames it, which breaks every path that an
//! earlier slurmctld or guard could use, also one frozen in the middle of its own takeover. Inside
//! it, the highest `state.N` is the state. So a crash at any step leaves nothing to undo.

use std::fs;
use std::path::{Path, PathBuf};

use health_core::lease::{GuardReport, Term};

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::log;
use crate::lost_jobs::JobAudit;
use crate::state_dir::{self, CLUSTER_NAME, JOB_STATE};
use crate::volume::{TermState, Volume, durable_mark};

/// slurmctld refuses a state directory of another cluster, and prints this name.
const BLOCKING_CLUSTER_NAME: &[u8] = b"moved-by-slurmctld-guard";

/// Given the old state, fills an empty directory with the one that is to take its place.
pub type Replacement<'a> = &'a dyn Fn(&Path, &Path) -> Result<()>;

impl Volume {
    /// Returns a state directory that no earlier slurmctld can reach.
    ///
    /// `released` are the terms whose processes are known to have ended.
    pub fn take_over(
        &self,
        term: Term,
        released: &[Term],
        replacement: Option<Replacement>,
    ) -> Result<(TermState, GuardReport)> {
        let term_dir = self.claim_term_dir(term)?;
        let (last_writer, previous) = match files::numbered(&term_dir, "state.")?.pop() {
            Some((number, path)) => (Term(number), path),
            None => (Term(0), self.adopt(&term_dir)?),
        };
        let stray = self.root().join(JOB_STATE);
        if files::exists(&stray)? {
            return Err(Error::TwoStates { stray, guarded: previous });
        }

        let state = term_dir.join(format!("state.{term}"));
        let was_durable = files::exists(&durable_mark(&term_dir, last_writer))?;
        let audit = match replacement {
            Some(_) => JobAudit::default(),
            None => JobAudit::of(&previous, was_durable)?,
        };
        if replacement.is_none() && released.contains(&last_writer) && audit.is_clean() {
            if !was_durable {
                files::sync_file_system(&previous)?;
            }
            files::rename(&previous, &state)?;
        } else {
            // A rename is not enough for a writer that holds the directory itself, as NFS does.
            let draft = term_dir.join(format!("draft.{term}"));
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
        files::sync(&term_dir)?;
        remove_all_but(&term_dir, &state)?;

        let report = audit.report(&state, term)?;
        Ok((TermState::new(state, term_dir, term), report))
    }

    fn claim_term_dir(&self, term: Term) -> Result<PathBuf> {
        let (owner, current) = self.term_dir()?;
        if owner >= term {
            return Err(Error::LeaseLost);
        }
        let term_dir = self.layout().join(format!("term.{term}"));
        files::rename(&current, &term_dir)?;
        files::sync(self.layout())?;
        Ok(term_dir)
    }

    /// Moves what an unguarded slurmctld left at the top of the volume into `state.0`.
    fn adopt(&self, term_dir: &Path) -> Result<PathBuf> {
        let (adopted, state) = (term_dir.join("adopted"), term_dir.join("state.0"));
        files::create_dir_like(&adopted, self.root())?;

        // The blocking name goes in first: half a state must never be started on.
        let name_file = self.root().join(CLUSTER_NAME);
        let name = optional(fs::read(&name_file)).context("read", &name_file)?;
        if name.as_deref() != Some(BLOCKING_CLUSTER_NAME) {
            let kept = adopted.join(CLUSTER_NAME);
            if name.is_some() && !files::exists(&kept)? {
                fs::hard_link(&name_file, kept).context("hard-link", &name_file)?;
                log::note(format!("adopting the state in {}", self.root().display()));
            }
            let draft = term_dir.join(CLUSTER_NAME);
            files::write_synced(&draft, BLOCKING_CLUSTER_NAME)?;
            files::rename(&draft, &name_file)?;
        }
        for entry in self.entries_to_adopt()? {
            files::rename(&entry.path, &entry.within(&adopted))?;
        }
        files::sync_file_system(&adopted)?;
        files::rename(&adopted, &state)?;
        Ok(state)
    }
}

fn remove_all_but(term_dir: &Path, state: &Path) -> Result<()> {
    for entry in files::list(term_dir)?.into_iter().filter(|entry| entry.path != state) {
        let remove = if entry.is_dir { fs::remove_dir_all } else { fs::remove_file };
        // NFS keeps a file that is still open. Nothing reads what is left, and it is tried again.
        if let Err(error) = remove(&entry.path).context("remove", &entry.path) {
            log::note(error.to_string());
        }
    }
    Ok(())
}
