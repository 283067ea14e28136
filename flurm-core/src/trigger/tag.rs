//! A booking's name, as a part of its triggers' names. This is a stored format.
//!
//! It is there and not in the comment, because Slurm 22.05 has no comments.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const OPENING: &str = "_@";
const OF_NAMED_NODES: char = '@';
const OF_ANY_NODES: char = '+';

/// Written as `@run%2042@`, or `@run%2042+` if another node would do as well.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tag {
    pub(crate) booking: String,
    pub(crate) any_node: bool,
}

impl Tag {
    pub(crate) fn in_name(trigger: &str) -> Option<Self> {
        let (_, rest) = trigger.split_once(OPENING)?;
        let (escaped, after) = rest.split_at(rest.find([OF_NAMED_NODES, OF_ANY_NODES])?);
        let booking = percent_decode_str(escaped).decode_utf8().ok()?.into_owned();
        (!booking.is_empty()).then(|| Self { booking, any_node: after.starts_with(OF_ANY_NODES) })
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let closing = if self.any_node { OF_ANY_NODES } else { OF_NAMED_NODES };
        write!(f, "@{}{closing}", utf8_percent_encode(&self.booking, ESCAPED))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_stored_form_is_kept() {
        let tag = Tag { booking: "Müller, run_4.2".into(), any_node: true };
        assert_eq!(tag.to_string(), "@M%C3%BCller%2C%20run_4.2+");
        assert_eq!(Tag::in_name("flurm_xyz_@a@_0").map(|it| it.any_node), Some(false));
        assert_eq!(Tag::in_name("flurm_xyz_ask_@alice"), None);
    }

    proptest! {
        #[test]
        fn any_name_reads_back(booking in ".{1,40}", any_node: bool) {
            let tag = Tag { booking, any_node };
            prop_assert_eq!(Tag::in_name(&format!("flurm_a_b_{tag}_20270304080000_7")), Some(tag));
        }
    }
}
