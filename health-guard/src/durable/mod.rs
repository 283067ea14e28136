//! Lets an answer to a submission or a cancellation leave slurmctld only once it is on disk.
//!
//! The libraries in `preload/` tell the [`gate`] of each answer that waits and of each save.
//! An answer is released by the first save that began after it, when that save is synced.

mod gate;
mod job_files;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::thread;

use crate::error::{Context, DurabilityObstacle, Result};
use crate::files::optional;
use crate::preload::Preload;
use crate::run_dir::RunDir;
use crate::settings::DurabilityMode;
use gate::AnswerGate;
pub use gate::GateContext;

const SOCKET: &str = "hooks.sock";

/// Starts the gate, and returns what the command must be started with.
pub fn start(run_dir: &RunDir, context: GateContext) -> Result<Preload> {
    if context.mode == DurabilityMode::Off {
        return Ok(Preload::default());
    }
    match prepare(run_dir) {
        Ok((preload, listener)) => {
            let gate = AnswerGate::new(context)?;
            thread::spawn(move || gate.serve(&listener));
            Ok(preload)
        }
        Err(obstacle) => context.give_up(obstacle).map(|()| Preload::default()),
    }
}

fn prepare(run_dir: &RunDir) -> std::result::Result<(Preload, UnixListener), DurabilityObstacle> {
    let path = run_dir.path().join(SOCKET);
    optional(fs::remove_file(&path)).context("remove", &path)?;
    let listener = UnixListener::bind(&path).context("listen on", &path)?;
    // Only slurm.conf knows SlurmUser. The gate listens only to the guard's descendants.
    fs::set_permissions(&path, Permissions::from_mode(0o666)).context("set the mode of", &path)?;

    Ok((Preload::install(run_dir.path(), &path)?, listener))
}
