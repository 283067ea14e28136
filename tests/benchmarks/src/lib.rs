//! What a benchmark measures, and how it is shown.

mod plot;
mod row;

pub use plot::plot;
pub use row::{Row, Samples, Target, table};
