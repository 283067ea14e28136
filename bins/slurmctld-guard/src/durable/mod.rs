//! Lets an answer to a submission or a cancellation leave slurmctld only once it is on disk.
//!
//! The libraries in `preload/` tell the [`keeper`] of each answer that waits and of each save.
//! An answer is let go by the first save that began after it, when that save is synced.

mod job_files;
mod keeper;
mod libraries;
#[path = "../../preload/protocol.rs"]
mod protocol;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::thread;

use health_core::lease::{Durability, Unchecked};

use crate::error::{Context, Error, Result};
use crate::event::{Event, LeaseDeadline, Preload};
use crate::files::optional;
use crate::run_dir::RunDir;
use crate::settings::DurabilityMode;
use crate::status::{Status, Update};
use crate::volume::State;
use keeper::Keeper;

const SOCKET: &str = "hooks.sock";

/// Why answers cannot be made to wait for the disk.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("{0}")]
    SetUp(#[from] Error),
    #[error("no library can be loaded from {0} or {1}; mount one of them without noexec")]
    NoPlace(PathBuf, PathBuf),
    #[error(
        "slurmctld has not loaded the guard's library; what starts it must pass LD_PRELOAD and \
         SLURMCTLD_GUARD_SOCKET on"
    )]
    NotLoaded,
    #[error(
        "this build of slurmctld does not answer through a libslurmfull.so that the guard knows"
    )]
    UnknownBuild,
    #[error("{0}")]
    UnknownRelease(Unchecked),
    #[error("this Slurm (protocol version {0}) is newer than 26.05; upgrade the guard")]
    NewerRelease(u8),
    #[error("slurmctld saves its jobs in a way that the guard cannot follow")]
    UnseenSaves,
    #[error("SlurmctldParameters=enable_rpc_queue answers under the lock that a save needs")]
    RpcQueue,
}

/// What the keeper needs of the rest of the guard.
pub struct Surroundings {
    pub mode: DurabilityMode,
    pub state: State,
    pub status: Status,
    pub lease: LeaseDeadline,
    pub events: Sender<Event>,
}

impl Surroundings {
    /// Says why answers are not durable. An error if the site requires them to be.
    fn give_up(&self, obstacle: &Obstacle) -> Result<()> {
        let why = obstacle.to_string();
        if self.mode == DurabilityMode::Required {
            return Err(Error::NotDurable(why));
        }
        self.status.update(Update::Durability(Durability::Unavailable { why }));
        Ok(())
    }
}

/// Starts the keeper, and returns what the command must be started with.
pub fn start(run_dir: &RunDir, around: Surroundings) -> Result<Preload> {
    if around.mode == DurabilityMode::Off {
        return Ok(Preload::default());
    }
    match prepare(run_dir) {
        Ok((preload, listener)) => {
            let keeper = Keeper::new(around)?;
            thread::spawn(move || keeper.serve(&listener));
            Ok(preload)
        }
        Err(obstacle) => around.give_up(&obstacle).map(|()| Preload::default()),
    }
}

fn prepare(run_dir: &RunDir) -> std::result::Result<(Preload, UnixListener), Obstacle> {
    let path = run_dir.path().join(SOCKET);
    optional(fs::remove_file(&path)).context("remove", &path)?;
    let listener = UnixListener::bind(&path).context("listen on", &path)?;
    // Only slurm.conf knows SlurmUser. The keeper hears none but the guard's descendants.
    fs::set_permissions(&path, Permissions::from_mode(0o666)).context("set the mode of", &path)?;

    let mut preload = libraries::install(run_dir.path())?;
    preload.variables.push((protocol::SOCKET_VARIABLE.to_string_lossy().into(), path.into()));
    Ok((preload, listener))
}
