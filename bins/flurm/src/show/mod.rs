//! Shows nodes and loans to people.

mod loans;
mod node;
mod overview;
mod table;
mod timeline;
mod usage;

pub(crate) use loans::loans;
pub(crate) use node::node;
pub(crate) use overview::overview;
pub(crate) use timeline::timeline;
pub(crate) use usage::usage;
