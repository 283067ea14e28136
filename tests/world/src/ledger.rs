//! What the promises are judged against.

use flurm_core::{Feature, Timestamp};

use crate::Section;

pub(crate) const SITE_REASON: &str = "bad DIMM";
pub(crate) const SITE_RESERVATION: &str = "maintenance";

/// A drain or a reservation of the site's.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Claim {
    pub section: Section,
    /// Slurm has no compare-and-set, so a claim made between the agent's read and its write is
    /// lost whatever the agent does. One that the agent has read must hold.
    pub seen: bool,
}

/// What was asked for, and what has happened.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Ledger {
    pub breach: Option<String>,
    /// The places that the node was open in, in order.
    pub route: Vec<Feature>,
    /// The places that it was given to for good.
    pub given_to: Vec<&'static str>,
    /// When the loan ends, as the last command told its user.
    pub due_back: Option<Timestamp>,
    /// When the node was last open away from home.
    pub last_lent: Option<Timestamp>,
    pub drain: Option<Claim>,
    pub was_forced: bool,
    pub reservation: Option<Claim>,
    pub state_was_lost: bool,
    pub return_was_deleted: bool,
    /// Whether an administrator has had to delete records by hand.
    pub was_helped: bool,
    /// Whether the site's own slurmd failed for so long that Puppet had to start it.
    pub slurmd_failed: bool,
    /// Whether the node has ever rebooted unannounced.
    pub lost_power: bool,
    /// Whether a controller has lost changes that a diskless node may no longer know of.
    pub both_forgot: bool,
    /// How many the agent asked for.
    pub reboots: u32,
}
