//! What Flurm's adapters share: running a program with a deadline, and replacing a file atomically.
//!
//! To lend nodes from your own program, start from `flurm-site`.

mod process;
mod replace;

pub use process::{Captured, Output, Process, clean_command, locate};
pub use replace::{Access, hidden_sibling, replace_file, replace_link, sync_parent};
