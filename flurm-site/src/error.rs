//! Why a call failed or was refused.

use std::io;
use std::path::PathBuf;

use flurm_calendar::{FileError, RowFault};
use flurm_core::agent::{Reason, StateError};
use flurm_core::booking::BookingError;
use flurm_core::config::ConfigError;
use flurm_core::doctor::Finding;
use flurm_core::fleet::Gap;
use flurm_core::ports::PortError;
use flurm_core::{ClusterId, Feature, NodeName};
use flurm_systemd::trust::Untrusted;

use crate::standings::Standings;

/// The result of a call into this crate.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a call failed. Its text names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config files cannot be used.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The config has no feature or cluster of that name.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Nothing was booked or changed, or not all of it.
    #[error(transparent)]
    Booking(#[from] BookingError),
    /// A schedule cannot be applied.
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// Slurm, systemd or the file system failed.
    #[error(transparent)]
    Port(#[from] PortError),
    /// This host is in no state for what was asked.
    #[error(transparent)]
    Host(#[from] HostRefusal),
    /// The node's state was saved by a later release.
    #[error(transparent)]
    State(#[from] StateError),
    /// The node has no state that its agent can use, and cannot rebuild one.
    #[error("{0}")]
    NoState(Reason),
    /// No controller answers.
    #[error("no cluster can be read{}", .0.iter().map(|gap| format!("\n  {gap}")).collect::<String>())]
    NoClusterAnswers(Vec<Gap>),
    /// The only feature to take nodes from is the one that is to get them.
    #[error("--from must name a feature or cluster other than {0}")]
    NoLender(Feature),
    /// A wait ended before these nodes took jobs.
    #[error(
        "{} did not get there{}: see flurm-status --all\n  {}",
        flurm_core::hostlist::fold(.0.iter().map(|(node, _)| node)),
        if .0.is_settled() { "" } else { " in time" },
        .0.lines().join("\n  ")
    )]
    NotReached(Standings),
    /// The host cannot tell the caller's name or groups.
    #[error("cannot tell who is asking: {0}")]
    UnknownRequester(PortError),
}

impl Error {
    /// Whether the call or the config is wrong, so that trying again cannot help.
    ///
    /// The commands exit with 2 for these, and with 1 for the rest.
    pub fn is_usage(&self) -> bool {
        use HostRefusal::*;
        matches!(
            self,
            Self::Load(_)
                | Self::Config(_)
                | Self::NoLender(_)
                | Self::Schedule(
                    ScheduleError::Unreadable { .. }
                        | ScheduleError::Unusable { .. }
                        | ScheduleError::Rows { is_malformed: true, .. }
                )
                | Self::Booking(BookingError::Invalid(_))
                | Self::Host(
                    NotADirectory(_)
                        | AlreadyANode
                        | HomeUnknown
                        | SlurmdIsElsewhere { .. }
                        | AgentNotInstalled { .. }
                )
        )
    }
}

/// Why a schedule cannot be applied. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum ScheduleError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: FileError },
    /// Unless one `is_malformed`, the rows make sense, and only cannot be booked.
    #[error("nothing was changed, because of these rows:{}", .faults.iter().map(indented).collect::<String>())]
    Rows { faults: Vec<RowFault>, is_malformed: bool },
}

fn indented(fault: &RowFault) -> String {
    format!("\n  {}", fault.to_string().replace('\n', "\n  "))
}

/// Why the config files cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// There is no clusters.ini at this path.
    #[error("{} does not exist: create it, or name its directory with --config-dir", .0.display())]
    Missing(PathBuf),
    /// A file is there, and cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Others than root can change a file.
    #[error(transparent)]
    Untrusted(#[from] Untrusted),
    /// A file's server hangs, or the record of where the files are is damaged.
    #[error(transparent)]
    Unusable(#[from] PortError),
    /// A file has a mistake.
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    /// A node that had a flurm.toml no longer finds it at this path.
    #[error("{} is gone or empty: if that is meant, run flurm-agent install", .0.display())]
    SettingsGone(PathBuf),
    /// Somebody who came through sudo chose a directory other than this one.
    #[error(
        "under sudo the config is always that in {}: leave out --config-dir and FLURM_CONFIG_DIR, \
         or unset SUDO_USER in a root shell",
        .0.display()
    )]
    ChosenUnderSudo(PathBuf),
}

/// Why this host cannot be enrolled, given back, asked or sent home.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum HostRefusal {
    #[error(
        "this host is not enrolled: run flurm-agent install to enrol it, or flurm-status --all to \
         see the nodes that are"
    )]
    NotEnrolled,
    /// With what the last check said of it, if it said anything.
    #[error("{}", .0.as_deref().unwrap_or("the node's state is lost: flurm-agent check rebuilds it if it can"))]
    StateLost(Option<String>),
    #[error("--root {} is not a directory", .0.display())]
    NotADirectory(PathBuf),
    #[error("this host is enrolled as a node: leave out --login")]
    AlreadyANode,
    #[error(
        "every boot needs flurm-agent: put it, or a link to it, in one of {} on the node's own \
         disk, and run that one",
        searched.join(", ")
    )]
    AgentNotInstalled { searched: &'static [&'static str] },
    #[error("{}", .0.iter().map(|it| format!("{}: {}", it.problem, it.fix)).collect::<Vec<_>>().join("\n  "))]
    CannotMove(Vec<Finding>),
    #[error("cannot tell where this node belongs: name its feature with --home")]
    HomeUnknown,
    #[error(
        "this node's home is {home}, not {asked}: leave out --home; flurm-reserve --permanent moves \
         a dynamic node, and any other takes a new home after flurm-agent uninstall"
    )]
    HasAnotherHome { home: Feature, asked: Feature },
    #[error(
        "slurmd has this node in {place}, not in {asked}: leave out --home, and then move it with \
         flurm-reserve -p {asked} --permanent if you want that"
    )]
    SlurmdIsElsewhere { place: Feature, asked: Feature },
    #[error("the node of this image is lent: let it come home first")]
    ImageIsLent,
    #[error(
        "{node} is lent or on its way, at {place} in {cluster}: run flurm-reserve return -w {node} \
         --wait first"
    )]
    Lent { node: NodeName, place: Feature, cluster: ClusterId },
    #[error(
        "{node} has moved to {place} for good, and its slurmd would go back: put Feature={place} \
         and --conf-server {servers} in SLURMD_OPTIONS first"
    )]
    SlurmdWouldGoBack { node: NodeName, place: Feature, servers: String },
    #[error("{node} is booked for {to}: run flurm-reserve cancel -w {node} first")]
    Booked { node: NodeName, to: Feature },
    #[error("{0} is not lent, so it has nowhere to return to")]
    NotLent(NodeName),
    #[error("this node does not wait for any before_leave command: see flurm-status")]
    NothingToClean,
    #[error("moves are paused: run flurm-agent resume first")]
    Paused,
    #[error(
        "the controller of {cluster} answers, so no force is needed: run flurm-reserve return -w \
         {node}"
    )]
    BorrowerAnswers { node: NodeName, cluster: ClusterId },
}
