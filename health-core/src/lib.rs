//! The rules for keeping slurmctld available on Kubernetes, with no I/O.
//!
//! A caller looks at the cluster and fills in an [`Observation`]. It feeds that, and every
//! [`ProbeReport`], to a [`History`], which times things on the caller's own monotonic clock.
//! [`decide`] then gives the next [`Action`], or the reason to [`Wait`], and [`report`] gives the
//! [`Status`] to publish. Whatever must survive a crash is in the [`Journal`] and the [`Ledger`],
//! and `decide` has them written before it asks for anything destructive.
//!
//! ```
//! use std::time::{Instant, SystemTime};
//!
//! use health_core::{History, Journal, Now, Observation, Situation, Spec, Step, decide};
//!
//! let now = Now { instant: Instant::now(), wall: SystemTime::now().into() };
//! let (spec, journal, mut history) = (Spec::default(), Journal::default(), History::default());
//!
//! // This look at the cluster has found no pod, so there is nothing to act on.
//! let observation = &Observation::default();
//! history.observe(observation, now.instant);
//! let decision =
//!     decide(&Situation { spec: &spec, journal: &journal, observation, history: &history, now });
//! assert!(matches!(decision.recovery, Step::Wait(_)));
//! ```
//!
//! The repository's `examples/replay` runs the whole loop over a history of faults.
//!
//! # Promises
//!
//! 1. Two slurmctld never write one state directory. Silence is not proof of death.
//! 2. A slurmctld that its clients can use is never killed. A late answer is an answer, and a probe
//!    that cannot tell triggers nothing.
//! 3. Remediation loses no job that the fault had not already lost.
//! 4. Every destructive act is budgeted, recorded before it is done, and names its object by UID.
//! 5. The status says what is being waited for, and whether a failover would work.

mod action;
mod decide;
mod decision;
mod fence;
mod fencing;
mod history;
mod journal;
// Public only for slurmctld-guard and health-kube, which are released with this crate.
#[doc(hidden)]
pub mod lease;
mod ledger;
mod liveness;
mod now;
mod observation;
mod obstacle;
mod probe;
mod readiness;
mod refs;
mod report;
mod situation;
mod slurm_conf;
mod span;
mod spec;
mod status;
mod taint;
mod vitals;
mod wait;

pub use action::{Action, Note};
pub use decide::{decide, taints_to_lift};
pub use decision::{Decision, Step};
pub use fence::{Fence, FenceFacts, JobState, fences_by_taint};
pub use history::History;
pub use journal::{Failover, Fault, Journal, Restart};
pub use ledger::Ledger;
pub use liveness::NodeHistory;
pub use now::Now;
pub use observation::{
    Container, FailoverFacts, Mending, Node, Observation, Pod, StateVolume, Surroundings, Target,
};
pub use obstacle::Obstacle;
pub use probe::{Outcome, Probe, ProbeMemory, ProbeReport};
pub use refs::{NodeRef, PodRef};
pub use report::{report, report_obstacle};
pub use situation::Situation;
pub use slurm_conf::{ConfigReader, SlurmConfig};
pub use span::{InvalidSpan, Span};
pub use spec::{
    Fencing, HandOver, NodeCondition, NodePolicy, Remediation, Removal, RestartPolicy, Selector,
    Spec, TargetSpec,
};
pub use status::{Condition, ConditionStatus, Status};
pub use taint::Taint;
pub use vitals::{Activity, Vitals};
pub use wait::Wait;
