//! Identifiers. Each is checked once, so it is safe in arguments, unit files and paths.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::printable;

/// The node feature that marks a node as running the agent.
pub const ENROLLED_FEATURE: &str = "flurm";

/// The node feature that marks a node as having its home from the image that it boots.
pub const DISKLESS_FEATURE: &str = "flurm_diskless";

const MAX_NAME_BYTES: usize = 128;

/// A text that cannot serve as a name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "'{text}' is not a valid {kind}: use up to {MAX_NAME_BYTES} letters, digits, '_', '-' and '.', \
     starting with a letter or digit"
)]
pub struct InvalidName {
    kind: &'static str,
    text: String,
}

fn check(kind: &'static str, text: &str) -> Result<(), InvalidName> {
    let valid = text.len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if valid { Ok(()) } else { Err(InvalidName { kind, text: printable(text) }) }
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $normalise:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                check($kind, text).map(|()| Self($normalise(text)))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

name!(
    /// A section of clusters.ini, such as `offline`. Letter case does not count.
    ClusterId, "cluster name", str::to_ascii_lowercase
);
name!(
    /// A place in a cluster, such as `beamline1`. Letter case counts, as it does in Slurm.
    Feature, "feature", str::to_owned
);
name!(
    /// A node, as Slurm names it.
    NodeName, "node name", str::to_owned
);

impl NodeName {
    /// A number that tells this node's reservations from those that other nodes make in the same
    /// second. It is stored in Slurm, so the function (32-bit FNV-1a) must never change.
    pub(crate) fn fingerprint(&self) -> u32 {
        fingerprint(&self.0)
    }
}

pub(crate) fn fingerprint(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_mean_something_else_are_refused() {
        for text in ["", "-w", "a b", "a=b", "a/b", "%i", "n[1-2]", "a\nb", &"x".repeat(129)] {
            assert!(text.parse::<Feature>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn only_clusters_ignore_letter_case() {
        assert_eq!("Offline".parse::<ClusterId>().unwrap().as_str(), "offline");
        assert_eq!("BeamX".parse::<Feature>().unwrap().as_str(), "BeamX");
    }

    #[test]
    fn the_fingerprint_is_fnv1a() {
        assert_eq!("a".parse::<NodeName>().unwrap().fingerprint(), 0xe40c_292c);
    }
}
