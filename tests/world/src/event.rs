//! What can happen to the site: its people's doings, and its accidents.

use crate::Section;

/// What becomes of a write that has timed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Landing {
    /// The controller never gets it.
    Never,
    /// It is carried out after this many more of the agent's calls to Slurm, or after 4 s.
    After(u8),
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// Somebody books a loan to this place, from now and for this long.
    Lend(&'static str, u32),
    /// Somebody books a permanent move.
    Move(&'static str),
    /// `flurm-reserve extend`, by this much.
    Extend(u32),
    /// `flurm-reserve cancel`
    Cancel,
    /// `flurm-reserve return`
    Return,
    /// `flurm-reserve keep`
    Keep,
    /// `flurm-agent force-return`
    ForceReturn,
    /// An administrator deletes the return trigger.
    DeleteReturnTrigger,
    /// An administrator drains the node, in a cluster that has a record of it.
    Drain(Section),
    /// An administrator reserves the node for next week.
    Reserve(Section),
    /// Puppet restarts slurmd, unless that is barred.
    RestartSlurmd,
    /// The `verify` command fails at this place from now on.
    Unfit(&'static str),
    /// The cluster no longer puts a node with this feature in any partition.
    DropPartition(&'static str),
    /// The agent's process dies, and a check starts at once.
    Kill,
    /// The agent's process dies, and nothing starts another but the alarm or the timer.
    KillQuietly,
    /// The node loses power for this long.
    PowerLoss(u32),
    /// The agent gets no processor for this long.
    Stall(u32),
    /// No save succeeds for this long.
    DiskFull(u32),
    /// The state file is cut short.
    DamageState,
    /// A controller stops in good order, for this long.
    Outage(Section, u32),
    /// A controller is killed, loses up to this many changes of its last 5 s, and is back after
    /// this long.
    Amnesia(Section, u8, u32),
    /// The agent's next write to Slurm times out.
    Timeout(Landing),
}

impl Event {
    /// A story's people wait for them.
    pub(crate) fn needs_controllers(self) -> bool {
        matches!(self, Self::Lend(..) | Self::Move(_) | Self::Keep | Self::Drain(_))
    }

    pub(crate) fn ends_the_process(self) -> bool {
        matches!(self, Self::Kill | Self::KillQuietly | Self::PowerLoss(_))
    }
}
