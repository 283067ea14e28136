//! Everything that can stop the guard.

use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use health_core::lease::Unchecked;

/// The outcome of anything that the guard does.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the guard cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },

    #[error("{setting} is {value}; set it to between {} and {}", range.start(), range.end())]
    OutOfRange { setting: &'static str, value: u64, range: RangeInclusive<u64> },

    #[error("{0} is not a directory; mount the state volume there, or name it with --volume")]
    NoVolume(PathBuf),

    #[error("{0} is inside the volume, where other pods see it; give --run-dir an emptyDir")]
    SharedRunDir(PathBuf),

    #[error("another guard is using {0}; every pod needs a run directory of its own")]
    RunDirInUse(PathBuf),

    #[error("no guard is running slurmctld from {0}")]
    NotRunning(PathBuf),

    #[error("{0} was laid out by a newer guard; run that version")]
    NewerLayout(PathBuf),

    #[error("the state is one level down; pass --volume {0}")]
    StateBelow(PathBuf),

    #[error(
        "the volume holds {0} and no state of Slurm's; pass StateSaveLocation itself, or an empty \
         directory, as --volume"
    )]
    NotSlurms(PathBuf),

    #[error(
        "slurmctld has run without the guard and left {stray}, but {guarded} holds a state too; \
         move away the one that you do not want"
    )]
    TwoStates { stray: PathBuf, guarded: PathBuf },

    #[error(
        "{0} has no term.N directory, so the state is missing; restore a snapshot or an export"
    )]
    NoState(PathBuf),

    #[error("cannot keep job ids from being reused: {0}")]
    UnknownState(#[source] Unchecked),

    #[error("durability is required, but {0}")]
    NotDurable(#[source] DurabilityObstacle),

    #[error("slurmctld could not save job_state; its log says why")]
    SaveFailed,

    #[error("no guard has run slurmctld on {0}; name the volume with --volume")]
    NeverGuarded(PathBuf),

    #[error("the volume has no snapshot {name:?}; its latest are [{}]", latest.join(", "))]
    NoSuchSnapshot { name: String, latest: Vec<String> },

    #[error("this is not a whole export of `slurmctld-guard snapshot export`: {0}")]
    NotASnapshot(#[source] io::Error),

    #[error(
        "this is not an export of `slurmctld-guard snapshot export`: it has no job_state at its top"
    )]
    NoStateInArchive,

    #[error("the snapshot outgrows --snapshot-share or half the free space; enlarge the volume")]
    SnapshotTooLarge,

    #[error("the snapshot {0} has no job_state, so job ids would be used again; choose another")]
    NoJobsInSnapshot(String),

    #[error("a restore has been asked for, and the guard's next start will do it")]
    RestoreRequested,

    #[error("{0} has replaced this pod, which will not run slurmctld again; delete this pod")]
    Replaced(String),

    #[error("a later guard has taken the lease")]
    LeaseLost,
}

impl Error {
    /// `EX_TEMPFAIL`: nothing is wrong, but it is another guard's turn.
    pub const EXIT_MAKING_WAY: u8 = 75;
    /// As `env` and `timeout` do, to stand apart from the command's own failures.
    pub const EXIT_FAILED: u8 = 125;

    /// What the guard exits with.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Replaced(_) | Self::LeaseLost | Self::RestoreRequested => Self::EXIT_MAKING_WAY,
            _ => Self::EXIT_FAILED,
        }
    }
}

/// Why answers cannot be made to wait for the disk.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum DurabilityObstacle {
    #[error("{0}")]
    SetUp(Box<Error>),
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
    #[error(
        "slurmctld keeps its state outside the guard's volume; set StateSaveLocation to `state` in \
         the guard's run directory"
    )]
    OtherStateLocation,
    #[error("SlurmctldParameters=enable_rpc_queue answers under the lock that a save needs")]
    RpcQueue,
}

impl From<Error> for DurabilityObstacle {
    fn from(error: Error) -> Self {
        Self::SetUp(Box::new(error))
    }
}

/// Says what an I/O error was about.
pub trait Context<T> {
    /// Makes the message "cannot `action` `path`".
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io {
            action,
            path: path.as_ref().to_owned(),
            source: source.into(),
        })
    }
}
