//! Tells the reasons with which Flurm drains a node from everybody else's.

use super::note::{Closure, Note};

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
        match Note::parse(first) {
            Some(Note::Closure(closure)) => author = Author::Flurm(closure),
            None if ["", CLEARED_REASON].contains(&first) || REMARKS.contains(&first) => {}
            _ => return Author::Site(text),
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
