//! Enrols this host or an image, and gives it back, as `flurm-agent install` and `uninstall` do.

mod first_state;
mod removal;
mod setup;
mod target;

pub use removal::uninstall;
pub use setup::{Installed, Role, install};
pub use target::Target;
