//! What the planner knows. It asks for each fact only when it needs it, so an idle check is cheap.

use std::any::Any;
use std::rc::Rc;

use super::ports::Ports;
use super::step::AgentStep;
use crate::ClusterId;
use crate::ports::{HostFacts, PortResult, Slurmd};
use crate::slurm::Change;

/// What every decision needs.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) host: HostFacts,
    pub(super) default_target: String,
    pub(super) slurmd: Slurmd,
}

impl Machine {
    pub(super) fn observe(ports: Ports<'_>) -> PortResult<Self> {
        Ok(Self {
            host: ports.host.facts()?,
            default_target: ports.systemd.default_target()?,
            slurmd: ports.systemd.slurmd()?,
        })
    }
}

/// Tells one fact from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FactId<'c> {
    pub(super) name: &'static str,
    /// The cluster or the place that it is about. Empty for a fact about the node alone.
    pub(super) subject: &'c str,
    pub(super) validity: Validity<'c>,
}

/// For how long an answer may be used. None outlasts the pass in which it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Validity<'c> {
    WholePass,
    /// Until a step is taken that may change this cluster.
    UntilChanged(&'c ClusterId, Topic),
    UntilSlurmdIsBarred,
}

/// The part of a cluster that a fact is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Records,
    Reservations,
    Jobs,
}

impl Topic {
    /// Whether a step may have changed it. Each needless reading would cost a client's run.
    fn is_outdated_by(self, step: &AgentStep, cluster: &ClusterId) -> bool {
        use Change::{Drain, Open, Park, Resume};
        match (self, step) {
            (_, AgentStep::Slurm(changed, _)) if changed != cluster => false,
            (
                Self::Reservations,
                AgentStep::Slurm(_, Drain(..) | Park(_) | Open(_) | Resume(_)),
            )
            | (Self::Reservations | Self::Jobs, AgentStep::BarSlurmd) => false,
            _ => true,
        }
    }
}

type Answer = PortResult<Rc<dyn Any>>;

/// A fact that is not known yet, and how to read it.
pub(super) struct Question<'c> {
    id: FactId<'c>,
    renews: Option<FactId<'c>>,
    read: Box<dyn FnOnce(Ports<'_>) -> Answer + 'c>,
}

impl<'c> Question<'c> {
    pub(super) fn new<T: Any>(
        id: FactId<'c>,
        read: impl FnOnce(Ports<'_>) -> PortResult<T> + 'c,
    ) -> Self {
        Self { id, renews: None, read: Box::new(|ports| Ok(Rc::new(read(ports)?))) }
    }

    /// Its answer is also a newer one for this other fact.
    pub(super) fn renewing(self, other: FactId<'c>) -> Self {
        Self { renews: Some(other), ..self }
    }
}

/// The answers so far, and the steps tried since the last wait.
#[derive(Default)]
pub(super) struct Observation<'c> {
    answers: Vec<(FactId<'c>, Answer)>,
    pub(super) tried: Vec<(AgentStep, PortResult<()>)>,
}

impl<'c> Observation<'c> {
    pub(super) fn get<T: Any>(&self, id: FactId<'c>) -> Option<PortResult<&T>> {
        let mut answers = self.answers.iter().filter(|(known, _)| *known == id);
        answers.find_map(|(_, answer)| match answer {
            Ok(value) => value.downcast_ref().map(Ok),
            Err(error) => Some(Err(error.clone())),
        })
    }

    pub(super) fn answer(&mut self, question: Question<'c>, ports: Ports<'_>) {
        let answer = (question.read)(ports);
        if let Some(other) = question.renews {
            self.answers.retain(|(id, _)| *id != other);
            self.answers.push((other, answer.clone()));
        }
        self.answers.push((question.id, answer));
    }

    /// Notes what came of a step, and forgets what it may have outdated.
    pub(super) fn note(&mut self, step: AgentStep, outcome: PortResult<()>) {
        self.answers.retain(|(id, answer)| match (id.validity, &step) {
            (Validity::WholePass, _) | (_, AgentStep::Save(..)) => true,
            (Validity::UntilSlurmdIsBarred, step) => *step != AgentStep::BarSlurmd,
            // Asking a dead controller again would cost seconds each time.
            (Validity::UntilChanged(..), _) if answer.is_err() => true,
            (Validity::UntilChanged(cluster, topic), step) => !topic.is_outdated_by(step, cluster),
        });
        self.tried.push((step, outcome));
    }
}
