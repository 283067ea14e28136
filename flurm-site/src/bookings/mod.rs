//! Books nodes, changes their loans and waits for them, as `flurm-reserve` does.

mod audit;
mod interrupts;
mod schedule;
mod session;
mod watch;

pub use interrupts::Interrupts;
pub use session::Bookings;
pub use watch::Watch;
