//! What Slurm says about a cluster, and the changes that Flurm asks of it.

mod change;
mod fixed_home;
mod job;
mod node;
mod note;
mod port;
mod purpose;
mod reason;
mod reservation;
mod settings;
mod stand_in;
mod topology;

pub use change::Change;
pub use fixed_home::FixedHome;
pub use job::{Job, JobRun, Needs, WaitingJob};
pub use node::NodeRecord;
pub use note::{Closure, Note, Notice, Origin};
pub(crate) use port::{Guest, SlurmdPort};
pub(crate) use purpose::{Memo, Purpose};
pub use reason::CLEARED_REASON;
pub use reservation::{Reservation, Schedule, Scope};
pub use settings::Settings;
pub use stand_in::StandIn;
pub use topology::TopologyFault;

use crate::Span;
pub use crate::names::{DISKLESS_FEATURE, ENROLLED_FEATURE};

/// A partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Its name.
    pub name: String,
    /// The limit of a job that asks for none: `DefaultTime`, else `MaxTime`, else unlimited.
    pub default_time: Option<Span>,
    /// Its state, such as `DOWN`, unless that is `UP`.
    pub closed: Option<String>,
    /// Whether it takes nodes by a `NodeSet` or as `ALL`, and not only by their names.
    pub has_node_sets: bool,
}

impl Partition {
    /// A partition that is up, and takes nodes by a `NodeSet`.
    pub fn new(name: String, default_time: Option<Span>) -> Self {
        Self { name, default_time, closed: None, has_node_sets: true }
    }
}
