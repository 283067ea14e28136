//! Triggers: the reservations that ask a node to move.
//!
//! Flurm writes `flurm_<source cluster>_<feature>_<YYYYmmddHHMMSS>_<n>`, and also reads
//! `flurm_<feature>_<anything>`. It uses the second form for a booking that has a name.
//! A trigger holds exactly one node.

mod tag;

use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};
pub(crate) use tag::Tag;

use crate::config::{Config, Place};
use crate::slurm::{Note, Origin, Reservation};
use crate::{ClusterId, Feature, NodeName, Timestamp};

const PREFIX: &str = "flurm_";
pub(crate) const STAMP_DIGITS: usize = 14;
pub(crate) const STAMP_FORMAT: &str = "%Y%m%d%H%M%S";

/// A reservation, read as a request to move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trigger {
    /// The reservation's name.
    pub name: String,
    /// The node to move.
    pub node: NodeName,
    /// Where to.
    pub to: Feature,
    /// When the move may begin.
    pub start: Timestamp,
    /// When the loan ends. `None` for a permanent move, and for a return.
    pub end: Option<Timestamp>,
    /// The reservation's comment, in which `flurm-reserve` names who asked.
    pub comment: Option<String>,
}

impl Trigger {
    /// Reads a reservation as a trigger, if it has a trigger's name and exactly one node.
    pub fn read(reservation: &Reservation, config: &Config) -> Option<Self> {
        let [node] = reservation.nodes.as_slice() else { return None };
        Some(Self {
            to: destination(&reservation.name, config)?.feature.clone(),
            name: reservation.name.clone(),
            node: node.clone(),
            start: reservation.start,
            end: reservation.end.filter(|_| !reservation.is_endless()),
            comment: reservation.comment.clone(),
        })
    }

    pub(crate) fn reservation(&self) -> Reservation {
        let bare = reservation(self.name.clone(), self.node.clone(), self.start, self.end);
        Reservation { comment: self.comment.clone(), ..bare }
    }

    /// Whether it has begun and not ended.
    pub(crate) fn is_due(&self, now: Timestamp) -> bool {
        self.start <= now && self.end.is_none_or(|end| now < end)
    }

    pub(crate) fn tag(&self) -> Option<Tag> {
        Tag::in_name(&self.name)
    }

    /// The name that the triggers of its booking share.
    pub(crate) fn booking(&self) -> String {
        let shared = || without_stamp(&self.name).and(self.name.rsplit_once('_'));
        let untagged = || shared().map_or(self.name.as_str(), |(booking, _)| booking).to_owned();
        self.tag().map_or_else(untagged, |tag| tag.booking)
    }

    pub(crate) fn is_for_any_node(&self) -> bool {
        let by_comment = self.origin().map(|origin| origin.any_node);
        by_comment.or_else(|| Some(self.tag()?.any_node)).unwrap_or(false)
    }

    pub(crate) fn origin(&self) -> Option<Origin> {
        match Note::parse(self.comment.as_deref()?)? {
            Note::Origin(origin) => Some(origin),
            _ => None,
        }
    }
}

/// The name of a new trigger in the cluster `source`.
pub fn name(source: &ClusterId, to: &Feature, stamp: NaiveDateTime, index: u32) -> String {
    format!("{PREFIX}{source}_{to}_{}_{index}", stamp.format(STAMP_FORMAT))
}

/// The name of one more trigger for a booking.
pub(crate) fn name_in(tag: &Tag, to: &Feature, index: u32, config: &Config) -> String {
    let plain = format!("{}_{index}", tag.booking);
    let leads_there = destination(&plain, config).is_some_and(|place| place.feature == to);
    match without_stamp(&plain).is_some() && leads_there {
        true => plain,
        false => format!("{PREFIX}{to}_{tag}_{index}"),
    }
}

/// What a return trigger takes over from the trigger that asked for the loan. This is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Label {
    booking: String,
    any_node: bool,
    comment: Option<String>,
}

impl Label {
    pub(crate) fn of(trigger: &Trigger) -> Self {
        let (booking, any_node) = (trigger.booking(), trigger.is_for_any_node());
        Self { booking, any_node, comment: trigger.comment.clone() }
    }

    /// That of a trigger whose name has a booking's.
    pub(crate) fn of_tagged(trigger: &Trigger) -> Option<Self> {
        trigger.tag().map(|_| Self::of(trigger))
    }
}

/// The reservation behind a trigger: a loan if it has an `end`, else a permanent move or a return.
///
/// Only a loan is exclusive. A reservation of 365 days that could not overlap would clash with
/// every future reservation of the site.
pub fn reservation(
    name: String,
    node: NodeName,
    start: Timestamp,
    end: Option<Timestamp>,
) -> Reservation {
    Reservation { overlaps: end.is_none(), ..Reservation::new(name, vec![node], start, end) }
}

/// The reservation that sends `node` from the cluster `source` to its `home` at `start`.
///
/// The same `stamp` gives the same name, so Slurm refuses a repeat of a write that did land.
pub fn return_reservation(
    source: &ClusterId,
    node: &NodeName,
    home: &Feature,
    start: Timestamp,
    stamp: Timestamp,
) -> Reservation {
    reservation(
        name(source, home, stamp.utc().naive_utc(), node.fingerprint()),
        node.clone(),
        start,
        None,
    )
}

/// A [`return_reservation`] that also says, with a `label`, which booking it ends.
pub(crate) fn labelled_return(
    source: &ClusterId,
    node: &NodeName,
    home: &Feature,
    (start, stamp): (Timestamp, Timestamp),
    label: Option<&Label>,
) -> Reservation {
    let plain = return_reservation(source, node, home, start, stamp);
    let Some(Label { booking, any_node, comment }) = label.cloned() else { return plain };
    let (tag, stamp) = (Tag { booking, any_node }, stamp.utc().format(STAMP_FORMAT));
    let name = format!("{PREFIX}{home}_{tag}_{stamp}_{}", node.fingerprint());
    Reservation { name, comment, ..plain }
}

/// Whether the agent made this trigger to end a loan, rather than somebody to ask for a move.
pub fn is_return(trigger: &Trigger) -> bool {
    trigger.end.is_none() && trigger.name.ends_with(&format!("_{}", trigger.node.fingerprint()))
}

/// The `stamp` of a trigger from [`return_reservation`].
pub(crate) fn return_stamp(trigger: &Trigger) -> Option<Timestamp> {
    let stamp = trigger.name.rsplit('_').nth(1).filter(|_| is_return(trigger))?;
    let time = NaiveDateTime::parse_from_str(stamp, STAMP_FORMAT).ok()?;
    Some(Timestamp::from_epoch(time.and_utc().timestamp()))
}

pub(crate) fn has_prefix(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The place that a reservation's name asks for, if it is a trigger's name.
pub fn destination<'a>(name: &str, config: &'a Config) -> Option<Place<'a>> {
    let rest = name.strip_prefix(PREFIX)?;
    let long_form = without_stamp(rest).and_then(|names| {
        config
            .clusters()
            .iter()
            .find_map(|source| config.place(after_word(names, source.id.as_str())?))
    });
    // Features may contain '_', so the longest that fits is the one meant.
    long_form.or_else(|| {
        config
            .places()
            .filter(|place| after_word(rest, place.feature.as_str()).is_some())
            .max_by_key(|place| place.feature.as_str().len())
    })
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.strip_prefix(word)?.strip_prefix('_')
}

fn without_stamp(text: &str) -> Option<&str> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let (rest, index) = text.rsplit_once('_')?;
    let (names, stamp) = rest.rsplit_once('_')?;
    (is_number(index) && is_number(stamp) && stamp.len() == STAMP_DIGITS).then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Span;
    use crate::config::Source;

    fn config() -> Config {
        let ini = b"[offline]\ncluster=a\nserver=a\nfeatures=main\n\
                    [online]\ncluster=b\nserver=b\nfeatures=beam,beam_2,offline\n";
        Config::parse(Source::new("clusters.ini", ini), None).unwrap()
    }

    #[test]
    fn both_forms_are_matched_against_the_config() {
        let cases = [
            ("flurm_offline_beam_2_20250527210439_0", Some("beam_2")),
            ("flurm_online_main_20250527210439_17", Some("main")),
            ("flurm_beam_2_tonight", Some("beam_2")),
            ("flurm_beam_2", Some("beam")),
            ("flurm_offline_1", Some("offline")),
            ("flurm_beam_@2_x+_0", Some("beam")),
            ("flurm_main_@run@_20250527210439_17", Some("main")),
            ("flurm_beam", None),
            ("flurm_beamer_1", None),
            ("FLURM_beam_1", None),
            ("my flurm_beam_1", None),
        ];
        let config = config();
        for (name, feature) in cases {
            assert_eq!(
                destination(name, &config).map(|place| place.feature.as_str()),
                feature,
                "{name}"
            );
        }
    }

    #[test]
    fn a_year_or_no_end_is_permanent() {
        let start = Timestamp::from_epoch(1000);
        let end_of = |end| {
            let made = reservation("flurm_beam_1".into(), "n1".parse().unwrap(), start, end);
            Trigger::read(&made, &config()).unwrap().end
        };
        let almost = start + Span::YEAR - Span::from_secs(1);
        assert_eq!(end_of(None), None);
        assert_eq!(end_of(Some(start + Span::YEAR)), None);
        assert_eq!(end_of(Some(almost)), Some(almost));
    }

    #[test]
    fn the_written_name_is_the_documented_one() {
        let stamp = Timestamp::from_epoch(1_748_379_879).utc().naive_utc();
        let written = name(&"offline".parse().unwrap(), &"xyz".parse().unwrap(), stamp, 0);
        assert_eq!(written, "flurm_offline_xyz_20250527210439_0");
    }
}
