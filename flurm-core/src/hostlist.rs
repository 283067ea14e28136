//! Slurm's hostlists: `n[01-03,07],gpu1`.

use std::collections::{BTreeMap, BTreeSet};

use crate::{InvalidName, NodeName, printable};

/// The most nodes that a list may name. It is Slurm's own ceiling for a cluster.
pub const MAX_NODES: usize = 65_536;

/// A text that is not a usable hostlist.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostlistError {
    /// The brackets or ranges make no sense.
    #[error("'{0}' is not a hostlist: write it like n[01-04,07],gpu1")]
    Malformed(String),
    /// It names more than [`MAX_NODES`].
    #[error("'{0}' names more than {MAX_NODES} nodes")]
    TooLarge(String),
    /// One of the names is invalid.
    #[error(transparent)]
    Name(#[from] InvalidName),
}

/// Lists the nodes in the order written, repeats included, as `scontrol show hostnames` does.
///
/// ```
/// let nodes = flurm_core::hostlist::expand("n[09-10],gpu1")?;
/// assert_eq!(flurm_core::hostlist::fold(&nodes), "gpu1,n[09-10]");
/// # Ok::<(), flurm_core::hostlist::HostlistError>(())
/// ```
pub fn expand(list: &str) -> Result<Vec<NodeName>, HostlistError> {
    let mut nodes = Vec::new();
    let mut in_brackets = false;
    let separates = |c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && (c == ',' || c.is_ascii_whitespace())
    };
    for item in list.split(separates).filter(|item| !item.is_empty()) {
        nodes.extend(expand_item(item, MAX_NODES - nodes.len())?);
    }
    Ok(nodes)
}

fn expand_item(item: &str, room: usize) -> Result<Vec<NodeName>, HostlistError> {
    let malformed = || HostlistError::Malformed(printable(item));
    let too_large = || HostlistError::TooLarge(printable(item));
    let mut groups = Vec::new();
    let mut count = 1u64;
    let mut rest = item;
    while let Some((prefix, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').ok_or_else(malformed)?;
        let ranges: Vec<_> =
            inside.split(',').map(Range::parse).collect::<Option<_>>().ok_or_else(malformed)?;
        count = count.saturating_mul(ranges.iter().map(Range::len).fold(0, u64::saturating_add));
        groups.push((prefix, ranges));
        rest = after;
    }
    if count > room as u64 {
        return Err(too_large());
    }
    // Checking one name first keeps a huge prefix from being copied for every node.
    let sample = groups.iter().map(|(prefix, ranges)| {
        let width = ranges.iter().map(|range| range.width).max().unwrap_or(0);
        format!("{prefix}{}", "0".repeat(width))
    });
    (sample.collect::<String>() + rest).parse::<NodeName>()?;

    let mut stems = vec![String::new()];
    for (prefix, ranges) in &groups {
        let numbers: Vec<_> = ranges.iter().flat_map(Range::numbers).collect();
        stems = stems
            .iter()
            .flat_map(|stem| numbers.iter().map(move |n| format!("{stem}{prefix}{n}")))
            .collect();
    }
    stems.into_iter().map(|stem| Ok((stem + rest).parse()?)).collect()
}

struct Range {
    low: u64,
    high: u64,
    width: usize,
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let number = |digits: &str| {
            digits.bytes().all(|b| b.is_ascii_digit()).then(|| digits.parse().ok())?
        };
        let text = text.trim();
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let range = Self { low: number(low)?, high: number(high)?, width: low.len() };
        (range.low <= range.high).then_some(range)
    }

    fn len(&self) -> u64 {
        (self.high - self.low).saturating_add(1)
    }

    fn format(&self, number: u64) -> String {
        format!("{number:0width$}", width = self.width)
    }

    fn numbers(&self) -> impl Iterator<Item = String> {
        (self.low..=self.high).map(|number| self.format(number))
    }
}

/// Folds the nodes that share a key into one hostlist, in the order of the keys.
pub fn fold_by<'a, K: Ord>(rows: impl IntoIterator<Item = (K, &'a NodeName)>) -> Vec<(K, String)> {
    let mut groups: BTreeMap<K, Vec<&NodeName>> = BTreeMap::new();
    rows.into_iter().for_each(|(key, node)| groups.entry(key).or_default().push(node));
    groups.into_iter().map(|(key, nodes)| (key, fold(nodes))).collect()
}

/// Writes nodes as one sorted hostlist without repeats.
pub fn fold<'a>(nodes: impl IntoIterator<Item = &'a NodeName>) -> String {
    let mut items = BTreeSet::new();
    let mut numbered: BTreeMap<_, BTreeSet<(usize, u64, &str)>> = BTreeMap::new();
    for name in nodes.into_iter().map(NodeName::as_str) {
        let (host, domain) = name.split_at(name.find('.').unwrap_or(name.len()));
        let (prefix, digits) =
            host.split_at(host.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        match digits.parse() {
            Ok(number) => {
                numbered.entry((prefix, domain)).or_default().insert((digits.len(), number, digits))
            }
            Err(_) => items.insert(name.to_owned()),
        };
    }
    for ((prefix, domain), numbers) in numbered {
        let mut ranges: Vec<Range> = Vec::new();
        for &(width, number, digits) in &numbers {
            match ranges.last_mut() {
                Some(last)
                    if last.high.checked_add(1) == Some(number)
                        && last.format(number) == digits =>
                {
                    last.high = number;
                }
                _ => ranges.push(Range { low: number, high: number, width }),
            }
        }
        let texts = ranges.iter().map(|range| match range.len() {
            1 => range.format(range.low),
            _ => format!("{}-{}", range.format(range.low), range.format(range.high)),
        });
        let inside = texts.collect::<Vec<_>>().join(",");
        items.insert(if numbers.len() == 1 {
            format!("{prefix}{inside}{domain}")
        } else {
            format!("{prefix}[{inside}]{domain}")
        });
    }
    Vec::from_iter(items).join(",")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expanded(list: &str) -> String {
        expand(list).unwrap().iter().map(NodeName::as_str).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ranges_pad_to_the_width_of_their_start_and_groups_multiply() {
        assert_eq!(expanded("n[08-10,3] gpu1,"), "n08 n09 n10 n3 gpu1");
        assert_eq!(expanded("r[1-2]n[1-2]-ib"), "r1n1-ib r1n2-ib r2n1-ib r2n2-ib");
    }

    #[test]
    fn broken_lists_are_refused() {
        for list in ["n[1-", "n[3-1]", "n[]", "n[a]", "n1]", "n[[1]]", "n[-1]", "n[+1]", "a=b"] {
            assert!(expand(list).is_err(), "{list}");
        }
    }

    #[test]
    fn huge_lists_are_refused_before_they_are_built() {
        for list in
            ["n[1-9999999999]", "n[0-18446744073709551615]", "a[1-999]b[1-999]", "a[1-65536],b"]
        {
            assert!(matches!(expand(list), Err(HostlistError::TooLarge(_))), "{list}");
        }
    }

    #[test]
    fn folding_joins_neighbours_across_a_change_of_width() {
        assert_eq!(fold(&expand("n10,n9,n1,login,n9,m07").unwrap()), "login,m07,n[1,9-10]");
    }

    #[test]
    fn full_host_names_are_folded_by_their_first_part() {
        assert_eq!(fold(&expand("n2.a.org,n1.a.org,n3.b").unwrap()), "n3.b,n[1-2].a.org");
    }

    proptest! {
        #[test]
        fn a_folded_list_names_the_same_nodes(names in prop::collection::btree_set("[ab]{1,2}[019]{0,3}(\\.[a1])?", 0..40)) {
            let nodes: BTreeSet<NodeName> = names.iter().map(|name| name.parse().unwrap()).collect();
            prop_assert_eq!(BTreeSet::from_iter(expand(&fold(&nodes)).unwrap()), nodes);
        }
    }
}
