//! The reasons with which Flurm drains a node, and how to tell them from everybody else's.

use std::fmt;

use crate::config::Place;
use crate::{ClusterId, Feature};

const LEAVING: &str = "flurm: leaving for ";
const MOVED: &str = "flurm: moved to ";
const ARRIVING: &str = "flurm: arriving";

/// The reason that Flurm leaves on a node that it opens. Without accounting, Slurm 23.11 to 25.11
/// keep the last reason and take no empty one. This is how sinfo, and so NHC, spell its absence.
pub const CLEARED_REASON: &str = "none";

/// Slurm adds what it notices to the reason that is there, after this.
const SEPARATOR: &str = " : ";
/// What Slurm notes about a node that is away for a while. None of it is a fault of the node.
const REMARKS: [&str; 5] = [
    "Not responding",
    "Node unexpectedly rebooted",
    "reboot requested",
    "Reboot ASAP",
    "reboot issued",
];

/// Why Flurm has closed a node. The texts are a stored format.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Closure {
    /// It is about to go to this place. That may still be undone.
    Leaving(Feature, ClusterId),
    /// It has gone to this place, and the record is parked.
    Moved(Feature, ClusterId),
    /// It has come, and is not verified yet.
    Arriving,
}

impl Closure {
    pub(crate) fn leaving_for(place: Place<'_>) -> Self {
        Self::Leaving(place.feature.clone(), place.cluster.id.clone())
    }

    pub(crate) fn moved_to(place: Place<'_>) -> Self {
        Self::Moved(place.feature.clone(), place.cluster.id.clone())
    }

    /// Only the very words that Flurm writes: a person's reason may begin with `flurm:` too.
    fn parse(text: &str) -> Option<Self> {
        let place = |prefix| {
            let (feature, cluster) = text.strip_prefix(prefix)?.split_once(" in ")?;
            Some((feature.parse().ok()?, cluster.parse().ok()?))
        };
        (text == ARRIVING)
            .then_some(Self::Arriving)
            .or_else(|| place(LEAVING).map(|(feature, cluster)| Self::Leaving(feature, cluster)))
            .or_else(|| place(MOVED).map(|(feature, cluster)| Self::Moved(feature, cluster)))
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaving(feature, cluster) => write!(f, "{LEAVING}{feature} in {cluster}"),
            Self::Moved(feature, cluster) => write!(f, "{MOVED}{feature} in {cluster}"),
            Self::Arriving => f.write_str(ARRIVING),
        }
    }
}

/// Whose words a reason holds.
pub(super) enum Author<'a> {
    Flurm(Closure),
    /// An administrator, a health check, or Slurm with a fault such as `Kill task failed`.
    Site(&'a str),
    Nobody,
}

pub(super) fn author(reason: &str) -> Author<'_> {
    let mut text = reason;
    while let Some((before, last)) = text.rsplit_once(SEPARATOR)
        && REMARKS.contains(&last)
    {
        text = before;
    }
    let mut author = Author::Nobody;
    loop {
        let (first, rest) = text.split_once(SEPARATOR).unzip();
        let first = first.unwrap_or(text);
        match Closure::parse(first) {
            Some(closure) => author = Author::Flurm(closure),
            None if ["", CLEARED_REASON].contains(&first) || REMARKS.contains(&first) => {}
            None => return Author::Site(text),
        }
        let Some(rest) = rest else { return author };
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flurms_own_words_are_flurms() {
        let cases = [
            ("flurm: arriving", "flurm: arriving"),
            ("flurm: leaving for xyz in online", "flurm: leaving for xyz in online"),
            ("flurm: moved to a in b : Not responding : reboot issued", "flurm: moved to a in b"),
            ("flurm: keep it out", "site: flurm: keep it out"),
            ("flurm: leaving for good", "site: flurm: leaving for good"),
            ("flurm: arriving soon", "site: flurm: arriving soon"),
            ("flurm: arriving : Not responding : Kill task failed", "site: Kill task failed"),
            ("none : Kill task failed", "site: Kill task failed"),
            ("bad : DIMM : Not responding", "site: bad : DIMM"),
            ("reboot requested : reboot issued", "nobody"),
            ("none : Not responding", "nobody"),
            ("", "nobody"),
            (" ", "site:  "),
        ];
        for (reason, expected) in cases {
            let found = match author(reason) {
                Author::Flurm(closure) => closure.to_string(),
                Author::Site(text) => format!("site: {text}"),
                Author::Nobody => "nobody".into(),
            };
            assert_eq!(found, expected, "{reason}");
        }
    }
}
