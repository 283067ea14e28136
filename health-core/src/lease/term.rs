//! The numbers that order the guards of one volume.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The number of a ticket. Every start of a guard draws a higher one.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct Term(pub u64);

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
