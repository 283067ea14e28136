//! The things that the planner can ask for.

use std::fmt;
use std::path::PathBuf;

use super::State;
use crate::config::{CommandLine, RebootKind};
use crate::ports::Announcement;
use crate::slurm::Change;
use crate::{ClusterId, Feature, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum AgentStep {
    /// Store the state. The text, if any, is for the journal.
    Save(Box<State>, Option<String>),
    Slurm(ClusterId, Change),
    StartSlurmd(Feature, Announcement),
    BarSlurmd,
    SetDefaultTarget(String),
    Isolate(String),
    Reboot(RebootKind),
    Pause,
    Run(Hook),
    /// Run the cluster's `HealthCheckProgram`.
    CheckHealth(PathBuf),
}

/// One of the site's commands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Hook {
    /// The key of flurm.toml that names it.
    pub(super) key: &'static str,
    pub(super) command: CommandLine,
    pub(super) timeout: Span,
    pub(super) variables: Vec<(&'static str, String)>,
}

impl fmt::Display for AgentStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Save(_, news) => f.write_str(news.as_deref().unwrap_or("save the state")),
            Self::Slurm(cluster, change) => write!(f, "{change} in {cluster}"),
            Self::StartSlurmd(place, _) => write!(f, "start slurmd for {place}"),
            Self::BarSlurmd => f.write_str("stop slurmd"),
            Self::SetDefaultTarget(target) => write!(f, "make {target} the default target"),
            Self::Isolate(target) => write!(f, "isolate {target}"),
            Self::Reboot(RebootKind::Full) => f.write_str("reboot"),
            Self::Reboot(RebootKind::Kexec) => f.write_str("reboot by kexec"),
            Self::Reboot(RebootKind::SoftReboot) => f.write_str("soft-reboot"),
            Self::Pause => f.write_str("pause moves, as before the boot"),
            Self::Run(hook) => write!(f, "run {} ({})", hook.command.program.display(), hook.key),
            Self::CheckHealth(program) => {
                write!(f, "run {} (HealthCheckProgram)", program.display())
            }
        }
    }
}
