//! The most nodes that are on loan at one time.

use std::collections::HashMap;

use crate::fleet::Window;
use crate::{NodeName, Timestamp};

/// A node is on loan for this stretch of time.
pub(super) type Absence<'a> = (&'a NodeName, Window);

/// The most nodes that are away at once during any of the `added` loans, and when that first is.
///
/// It goes once through the starts and ends in order of time. A node with two loans counts once.
pub(super) fn peak<'a>(
    existing: impl Iterator<Item = Absence<'a>>,
    added: &[Absence<'a>],
) -> Option<(usize, Timestamp)> {
    let start = added.iter().map(|(_, window)| window.start).min()?;
    let end = added.iter().try_fold(start, |last, (_, window)| Some(last.max(window.end?)));
    let relevant = existing.filter(|(_, window)| window.overlaps(Window { start, end }));

    let mut events = Vec::new();
    let all = relevant.map(|it| (it, false)).chain(added.iter().map(|it| (*it, true)));
    for ((node, window), is_added) in all.filter(|((_, window), _)| window.contains(window.start)) {
        events.push((window.start, 1, node, is_added));
        events.extend(window.end.map(|end| (end, -1, node, is_added)));
    }
    events.sort_unstable_by_key(|(time, ..)| *time);

    let (mut loans_of, mut added_running) = (HashMap::<&NodeName, i32>::new(), 0);
    let mut peak = None;
    for moment in events.chunk_by(|one, other| one.0 == other.0) {
        for &(_, step, node, is_added) in moment {
            added_running += if is_added { step } else { 0 };
            let count = loans_of.entry(node).or_default();
            *count += step;
            if *count == 0 {
                loans_of.remove(node);
            }
        }
        if added_running > 0 && peak.is_none_or(|(most, _)| loans_of.len() > most) {
            peak = Some((loans_of.len(), moment[0].0));
        }
    }
    peak
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn loans(most: usize) -> impl Strategy<Value = Vec<(NodeName, Window)>> {
        let loan = ("n[1-5]", 0..20_i64, prop::option::weighted(0.9, 0..25_i64));
        let loan = loan.prop_map(|(node, start, end)| {
            let (start, end) = (Timestamp::from_epoch(start), end.map(Timestamp::from_epoch));
            (node.parse().unwrap(), Window { start, end })
        });
        prop::collection::vec(loan, 0..most)
    }

    proptest! {
        #[test]
        fn it_agrees_with_counting_at_every_second(existing in loans(12), added in loans(4)) {
            let count_at = |time| {
                let away = existing.iter().chain(&added).filter(|(_, it)| it.contains(time));
                (away.map(|(node, _)| node).collect::<BTreeSet<_>>().len(), time)
            };
            let seconds = (0..30).rev().map(Timestamp::from_epoch);
            let during = seconds.filter(|time| added.iter().any(|(_, it)| it.contains(*time)));
            let expected = during.map(count_at).max_by_key(|(count, _)| *count);

            let borrowed: Vec<_> = added.iter().map(|(node, window)| (node, *window)).collect();
            let found = peak(existing.iter().map(|(node, window)| (node, *window)), &borrowed);
            prop_assert_eq!(found, expected);
        }
    }
}
