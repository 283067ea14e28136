//! What keeps one node from a loan.

#![allow(missing_docs, reason = "the text of each variant explains it and its fields")]

use super::hardware::{Constraint, GresWish};
use crate::fleet::{Claim, Defect, Misfit, Period};
use crate::slurm::FixedHome;
use crate::{ClusterId, Feature, LocalTime, NodeName, printable};

/// Why a node cannot be booked. Its text follows the node's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    #[error(transparent)]
    Immovable(Immovable),
    #[error("lacks the feature {0}")]
    LacksFeature(Constraint),
    #[error("lacks {0}")]
    LacksGres(GresWish),
    #[error(transparent)]
    Clash(Clash),
    #[error(transparent)]
    Defect(Defect),
    #[error("paused: run flurm-agent resume on it")]
    Paused,
    #[error("overdue: see flurm-status --all")]
    Overdue,
    #[error("parked (State=FUTURE)")]
    Parked,
    #[error("it has no feature of clusters.ini")]
    NoPlace,
    #[error("{home} is its home{}", if *.is_away { ": flurm-reserve return brings it back" } else { "" })]
    IsItsHome { home: Feature, is_away: bool },
    #[error("its home, {0}, is missing")]
    HomeMissing(ClusterId),
    #[error("at home in {home}, and {denial}")]
    HomeDenied { home: Feature, denial: Denial },
    /// A cluster is not set up for its move.
    #[error("{}", .0.with_fix())]
    Misfit(Misfit),
    #[error(transparent)]
    FixedHome(FixedHome),
    /// Power saving has switched it off, and the job that would wake it could not start.
    #[error("asleep, and no job can wake it while {}", .0.with_fix())]
    CannotBeWoken(Misfit),
    #[error("already lent to {0}: use flurm-reserve extend, or keep")]
    AlreadyLentThere(Feature),
    #[error("on its way to {0}: book it once it has arrived")]
    InTransit(Feature),
    #[error("lent to {borrower}, and {denial}")]
    BorrowerDenied { borrower: Feature, denial: Denial },
    #[error(
        "lent to {borrower}{}: start later, or end that loan with --cut-short",
        .until.iter().map(|end| format!(" until {end}")).collect::<String>()
    )]
    StillLent { borrower: Feature, until: Option<LocalTime> },
    #[error("back from another loan only at {0}")]
    BackTooLate(LocalTime),
    #[error(transparent)]
    Busy(Busy),
}

/// Why a name is not that of a node that can move.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Immovable {
    #[error(
        "no cluster has such a node{}",
        .similar.iter().map(|name| format!(" (did you mean '{name}'?)")).collect::<String>()
    )]
    Unknown { similar: Option<NodeName> },
    #[error("not enrolled: run flurm-agent install on it")]
    NotEnrolled,
    #[error(
        "not enrolled: add the feature flurm to its NodeName line in slurm.conf, reconfigure, and \
         run flurm-agent install on it"
    )]
    Static,
}

/// What else has a claim on a node at that time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Clash {
    #[error("lent to {to} until {until}")]
    Lent { to: Feature, until: LocalTime },
    #[error("booked for {to} {period} ({})", printable(.booking))]
    Booked { to: Feature, period: Box<Period>, booking: String },
    #[error("in {0}")]
    Reserved(Claim),
}

/// For how long a node has jobs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Busy {
    #[error("busy until {0}")]
    Until(LocalTime),
    #[error("busy with a job that has no time limit")]
    WithoutLimit,
}

/// What the policy does not let this person do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Denial {
    #[error(
        "{} may not book or change loans for {feature}: that takes the group {}",
        printable(.user),
        printable(&.groups.join(" or "))
    )]
    NotInGroup { user: String, feature: Feature, groups: Vec<String> },
    #[error(
        "only an administrator may book or change loans for {feature}: in flurm.toml, put a group \
         of {} in groups under [policy.{feature}], or in admin_groups under [booking]",
        printable(.user)
    )]
    OnlyAdministratorsBook { user: String, feature: Feature },
    #[error(
        "only an administrator may move nodes to {feature} for good, and {} is in none of the \
         admin_groups of flurm.toml",
        printable(.user)
    )]
    OnlyAdministratorsKeep { user: String, feature: Feature },
    #[error(
        "only an administrator may ignore the limits, and {} is in none of the admin_groups of \
         flurm.toml",
        printable(.user)
    )]
    OnlyAdministratorsIgnoreLimits { user: String },
    #[error(
        "only an administrator may run balance, and {} is in none of the admin_groups of flurm.toml",
        printable(.user)
    )]
    OnlyAdministratorsBalance { user: String },
}
