//! Lets people know that the node needs them: in Slurm, and through the site's `notify` command.

use super::{Flow, Next, Planner, SLOW_RETRY, best_effort, catch_wait};
use crate::agent::journey::Journey;
use crate::agent::phase::{Failure, Warning, WarningKind};
use crate::agent::step::AgentStep;
use crate::config::Cluster;
use crate::ports::PortError;
use crate::slurm::{Change, NodeRecord, Notice, Purpose};

impl<'c> Planner<'c, '_> {
    /// Shows a notice, or removes ours. It takes only a field that the site leaves empty.
    pub(super) fn show(
        &self,
        cluster: &'c Cluster,
        record: &NodeRecord,
        notice: Option<Notice>,
    ) -> Flow<'c> {
        let (node, text) = (self.node.clone(), notice.as_ref().map(Notice::to_string));
        let fields: [(_, fn(_, _) -> _); 2] =
            [(&record.comment, Change::SetComment), (&record.extra, Change::SetExtra)];
        let is_ours = |field: &Option<String>| Notice::in_field(field.as_deref()).is_some();
        match fields.iter().find(|(field, _)| is_ours(field)) {
            Some((field, _)) if **field == text => return Ok(()),
            Some((_, set)) => return self.change(cluster, set(node, text.unwrap_or_default())),
            None => {}
        }

        let wanted = notice.map(|notice| Purpose::Notice(notice).reservation(self.node, self.now));
        let mut own = self.reservations(cluster)?.iter().filter(|it| it.nodes.contains(self.node));
        if let Some(shown) = own.find(|it| it.notice().is_some()) {
            let says_the_same = wanted.is_some_and(|wanted| {
                wanted.name == shown.name && (shown.comment.is_none() || shown.comment == text)
            });
            return match says_the_same {
                true => Ok(()),
                false => self.change(cluster, Change::DeleteReservation(shown.name.clone())),
            };
        }

        let Some((wanted, text)) = wanted.zip(text) else { return Ok(()) };
        if let Some((_, set)) = fields.iter().find(|(field, _)| field.is_none()) {
            // Under extra_constraints Slurm refuses an Extra that is not JSON.
            let step = AgentStep::Slurm(cluster.id.clone(), set(node, text));
            if !matches!(self.attempt(step.clone())?, Err(PortError::Refused(_))) {
                return self.must(step);
            }
        }
        self.change(cluster, Change::CreateReservation(wanted))
    }

    /// Shows why a rule does not hold, for a rule that takes a person to cure.
    pub(super) fn or_show(
        &self,
        cluster: &'c Cluster,
        record: &NodeRecord,
        rule: Flow<'c>,
    ) -> Flow<'c> {
        let Err(wait) = catch_wait(rule)? else { return Ok(()) };
        best_effort(self.show(cluster, record, Some(Notice::Waiting(wait.cause()))))?;
        Err(Next::Wait(wait.postponed(self.now, SLOW_RETRY)))
    }

    /// The notice of a node that waits for nothing: that it is paused, or its last failure.
    ///
    /// A failure is shown once, so that an administrator can clear it.
    pub(super) fn show_standing(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c> {
        let shown = Notice::of(record, self.reservations(cluster)?);
        let shows_failure = matches!(shown, Some(Notice::Failed(_)));
        let mark = |failure: &Failure, shown| {
            self.save(|state| state.failure = Some(Failure { shown, ..failure.clone() }))
        };
        match &self.state.failure {
            Some(failure) if self.machine.host.paused && failure.shown && shows_failure => {
                mark(failure, false)
            }
            _ if self.machine.host.paused => self.show(cluster, record, Some(Notice::Paused)),
            Some(failure) if !failure.shown => {
                self.show(cluster, record, Some(Notice::Failed(failure.text.clone())))?;
                mark(failure, true)
            }
            Some(_) if shows_failure => Ok(()),
            _ => self.show(cluster, record, None),
        }
    }

    /// The site hears of each failure once.
    pub(super) fn notify_of_failure(&self) -> Flow<'c> {
        let Some(failure) = self.state.failure.as_ref().filter(|it| !it.notified) else {
            return Ok(());
        };
        self.notify("failed", &failure.journey, &failure.text)?;
        self.save(|state| state.failure = Some(Failure { notified: true, ..failure.clone() }))
    }

    /// The site hears once of each kind of thing that is in the way of a move.
    pub(super) fn warn(&self, kind: WarningKind, journey: &Journey, text: &str) -> Flow<'c> {
        let Some(trigger) = journey.trigger.clone() else { return Ok(()) };
        let warning = Warning { trigger, kind };
        if self.config.agent().notify.is_none() || self.state.warnings.contains(&warning) {
            return Ok(());
        }
        self.notify(kind.word(), journey, text)?;
        self.save(|state| {
            state.warnings.retain(|earlier| earlier.trigger == warning.trigger);
            state.warnings.push(warning);
        })
    }

    /// Runs the site's command, whatever it answers.
    fn notify(&self, event: &str, journey: &Journey, text: &str) -> Flow<'c> {
        let Some(command) = &self.config.agent().notify else { return Ok(()) };
        let timeout = self.place(&journey.to.place)?.profile.timeout();
        let mut hook = self.hook("notify", command, timeout, journey);
        hook.variables.extend([("FLURM_EVENT", event.into()), ("FLURM_FAILURE", text.into())]);
        self.attempt(AgentStep::Run(hook)).map(drop)
    }
}
