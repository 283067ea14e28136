//! What the requester should know about a plan that can stand.

#![allow(missing_docs, reason = "the text of each variant explains it and its fields")]

use super::obstacle::Busy;
use crate::fleet::{Claim, Gap, LongTimeLimit, Misfit};
use crate::{ClusterId, Feature, LocalTime, NodeName, Span, hostlist, printable};

/// Something that may surprise whoever asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanWarning {
    /// The plan was made without seeing all of this cluster.
    #[error(transparent)]
    Gap(Gap),
    #[error("{node}: this ends its loan to {borrower} at {at}")]
    CutsShort { node: NodeName, borrower: Feature, at: LocalTime },
    /// These nodes still have jobs at the start.
    #[error("{}: {busy}; {effect}", hostlist::fold(.nodes))]
    Late { nodes: Vec<NodeName>, busy: Busy, effect: LateEffect },
    /// The destination's partition is not up today.
    #[error("{}", .0.with_fix())]
    PartitionClosed(Misfit),
    #[error("{0}: submit with --time")]
    LongTimeLimit(LongTimeLimit),
    #[error("jobs will have to run in {0}")]
    Reserved(Claim),
    #[error("{}: no such loan, so nothing to do", hostlist::fold(.0))]
    NoSuchLoan(Vec<NodeName>),
    #[error("{0}: no sound node like it is free")]
    NoSpare(NodeName),
    #[error("{0} keeps no note with a booking: that takes Slurm 23.02")]
    NoteNotKept(ClusterId),
    #[error("not in the schedule, and left as booked: {}; --prune cancels such bookings", printable(&.0.join(", ")))]
    NotInSchedule(Vec<String>),
    #[error(
        "{0} gets no more nodes by itself, since {nodes} broke there: find the cause, then resume \
         them or dismiss their notices",
        nodes = hostlist::fold(.1)
    )]
    Halted(Feature, Vec<NodeName>),
    #[error(
        "Slurm has not started the jobs {jobs} on the idle nodes of {0}, so they draw none for a day: see \
         scontrol show job",
        jobs = ids(.1)
    )]
    Spurned(Feature, Vec<u32>),
    /// Only a dry run says so.
    #[error(
        "no node can be drawn to {0} for the jobs {jobs}: they fit none, or have no time limit, or the \
         policy or other loans leave none",
        jobs = ids(.1)
    )]
    DrawsNothing(Feature, Vec<u32>),
    #[error(
        "large jobs may be refused in {cluster} until their nodes have come: raise its \
         MaxNodeCount by {lacking}"
    )]
    NoRoomForStandIns { cluster: ClusterId, lacking: usize },
}

fn ids(jobs: &[u32]) -> String {
    printable(&Vec::from_iter(jobs.iter().map(u32::to_string)).join(","))
}

/// What comes of a node's being busy at the start of its loan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LateEffect {
    #[error("jobs are requeued {0} after the start")]
    JobsRequeuedAfter(Span),
    #[error("the loan may end before it can move")]
    MayMissTheLoan,
    #[error("it moves when it is free")]
    MovesWhenFree,
}
