//! What the fleet or the policy does not allow.

use std::fmt;

use super::obstacle::{Clash, Denial, Immovable, Obstacle};
use crate::fleet::{Gap, Goal, Misfit};
use crate::slurm::FixedHome;
use crate::text::indented;
use crate::{ClusterId, Feature, LocalTime, NodeName, Span, hostlist, printable};

/// Why a booking or a change to loans is refused. Nothing was changed.
///
/// Where a variant has `gaps`, those clusters could not be seen, which may be the real cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum Refusal {
    /// The requester lacks the right.
    #[error(transparent)]
    Denied(Denial),
    #[error(
        "a loan to {feature} may last {most} (max_duration), and this one would last {length} from \
         the start of its move: end it by {latest_end}"
    )]
    OverMaxDuration { feature: Feature, most: Span, length: Span, latest_end: LocalTime },
    #[error(
        "{feature} may borrow {most} nodes at a time (max_nodes), and would have {count} on {at}: \
         ask for fewer, or return some"
    )]
    OverMaxNodes { feature: Feature, most: u32, count: usize, at: LocalTime },
    #[error(
        "{cluster} must keep {least} working nodes (min_nodes), and would have {count} on {at}: \
         ask for fewer, or for another time"
    )]
    UnderMinNodes { cluster: ClusterId, least: u32, count: usize, at: LocalTime },

    /// No node could run jobs at the destination.
    #[error("nothing was booked: {}", .0.with_fix())]
    Destination(Misfit),
    #[error(
        "nothing was booked: {cluster} has room for {most} nodes, and would need {needed}: raise \
         its MaxNodeCount, or ask for fewer"
    )]
    NoRoom { cluster: ClusterId, most: usize, needed: usize },
    #[error(
        "nodes cannot be ready by {ready_by}: the move takes {lead_time} (lead_time); give a later \
         time, or leave out --ready-by to have them as soon as can be"
    )]
    TooSoon { ready_by: LocalTime, lead_time: Span },
    /// Too few nodes qualify.
    #[error("{0}")]
    TooFewNodes(Shortfall),
    /// The move would have to begin while this node is still lent.
    #[error("{node}: {obstacle}")]
    CannotLendOn { node: NodeName, obstacle: Box<Obstacle> },
    /// Somebody else has the node then, perhaps only since the plan was made.
    #[error("{node} is {clash}")]
    Taken { node: NodeName, clash: Clash },

    #[error(
        "there is a booking called '{}' already: choose another name, or use flurm-reserve change",
        printable(.0)
    )]
    NameTaken(String),
    #[error("nothing was changed, since some bookings cannot be seen{}", indented(.0))]
    BookingsOutOfSight(Vec<Gap>),
    #[error(
        "'{}' is the name of a booking for {to}: names are shared by the whole site, so choose another",
        printable(.name)
    )]
    NameOfAnother { name: String, to: Feature },
    #[error("the nodes of '{}' have different ends: give them one with --until or -d", printable(.0))]
    EndsDiffer(String),
    #[error("{node} is not in the booking '{}': flurm-reserve list shows its nodes", printable(.booking))]
    NotInBooking { node: NodeName, booking: String },

    #[error("{node}: {why}{}", indented(.gaps))]
    Immovable { node: NodeName, why: Immovable, gaps: Vec<Gap> },
    #[error("cannot tell where {node} is{}", indented(.gaps))]
    OutOfSight { node: NodeName, gaps: Vec<Gap> },
    #[error("there is no such loan: flurm-reserve list shows those that there are{}", indented(.gaps))]
    NoSuchLoan { gaps: Vec<Gap> },
    #[error("that fits several bookings: choose one with -b{}", indented(.0))]
    SeveralBookings(Vec<BookingOutline>),

    #[error("{0} has not left yet: wait without --home first")]
    NotLeftYet(NodeName),
    #[error("the loan of {node} to {to} has not begun: to call it off, use flurm-reserve cancel")]
    NotBegun { node: NodeName, to: Feature },
    #[error(
        "{node} is booked to go on from here to {to} ({}): cancel that first, and book it again after",
        printable(.booking)
    )]
    BookedOnward { node: NodeName, to: Feature, booking: String },
    #[error(
        "{node} has already left for {to} for good: once it is there, move it back with --permanent"
    )]
    LeftForGood { node: NodeName, to: Feature },
    #[error("{node} has already left {from} for home: book it again")]
    LeftForHome { node: NodeName, from: Feature },
    #[error("{node} moves to {to} for good: it has no end")]
    HasNoEnd { node: NodeName, to: Feature },
    #[error(
        "{0} is before the present end: give a later date and time, or use flurm-reserve change"
    )]
    WouldShorten(LocalTime),
    #[error("cannot extend the loan of {node}: it is {clash}")]
    CannotExtend { node: NodeName, clash: Clash },
    #[error("cannot keep {node}: it is {clash}; cancel that first")]
    CannotKeep { node: NodeName, clash: Clash },
    #[error("cannot keep {node}: {why}")]
    HasFixedHome { node: NodeName, why: FixedHome },
    /// Their destination has no record of these nodes yet. Wait for the goals, and ask again.
    #[error(
        "cannot keep {} while in transit: wait for the arrival first",
        hostlist::fold(.0.iter().map(Goal::node))
    )]
    MustArriveFirst(Vec<Goal>),
    #[error(
        "nothing was replaced{}",
        indented(.0.iter().map(|node| format!("{node}: no sound node like it is free")))
    )]
    NoSpares(Vec<NodeName>),
}

impl Refusal {
    /// Its text, for a question that was not going to book anything.
    pub fn without_outcome(&self) -> String {
        self.to_string().replacen("; nothing was booked", "", 1).replacen(
            "nothing was booked: ",
            "",
            1,
        )
    }

    /// Whether fewer loans of others would help.
    pub(super) fn is_a_shortage(&self) -> bool {
        use Refusal::*;
        matches!(self, TooFewNodes(_) | OverMaxNodes { .. } | UnderMinNodes { .. } | NoRoom { .. })
    }
}

/// How far a request is from being met, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortfall {
    /// How many nodes were asked for.
    pub asked: usize,
    /// How many qualify.
    pub found: usize,
    /// Whether they had to be ready by a given time.
    pub has_deadline: bool,
    /// Each node that does not qualify.
    pub obstacles: Vec<(NodeName, Obstacle)>,
    /// The clusters that could not be seen.
    pub gaps: Vec<Gap>,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { asked, found, .. } = self;
        let verb = if self.has_deadline { "can be ready in time" } else { "can be booked" };
        write!(f, "only {found} of the {asked} nodes asked for {verb}; nothing was booked")?;
        let obstacles = self.obstacles.iter().map(|(node, why)| (why.to_string(), node));
        for (why, nodes) in hostlist::fold_by(obstacles) {
            write!(f, "\n  {nodes}: {why}")?;
        }
        f.write_str(&indented(&self.gaps))
    }
}

/// Enough of a booking to tell it from others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BookingOutline {
    /// Its name, as a [`Selection`](super::Selection) takes it.
    pub name: String,
    /// Its nodes.
    pub nodes: Vec<NodeName>,
    /// The feature that gets them.
    pub to: Feature,
    /// When it begins.
    pub start: LocalTime,
}

impl fmt::Display for BookingOutline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, nodes) = (printable(&self.name), hostlist::fold(&self.nodes));
        write!(f, "{name}: {nodes} for {} from {}", self.to, self.start)
    }
}
