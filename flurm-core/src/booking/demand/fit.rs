//! Whether a job fits a node, and how much of the node it takes.

use super::super::hardware::{Constraint, GresWish};
use super::seat::{Seat, WHOLE_NODE};
use crate::slurm::Needs;
use crate::{NodeName, Span};

/// A job's needs, worked out.
pub(super) struct Fit<'a> {
    needs: &'a Needs,
    /// One that Flurm cannot read, such as `[a|b]`, rules out no node.
    constraint: Option<Constraint>,
    gres: Vec<GresWish>,
    allocates_memory: bool,
    time: Span,
}

impl<'a> Fit<'a> {
    /// None for a job without a time limit, which Slurm starts on no lent node.
    pub(super) fn of(needs: &'a Needs, allocates_memory: bool, margin: Span) -> Option<Self> {
        Some(Self {
            needs,
            constraint: needs.constraint.as_deref().and_then(|it| it.parse().ok()),
            gres: needs.gres.iter().filter_map(|it| GresWish::read(it)).collect(),
            allocates_memory,
            time: Span::from_secs(needs.time?.secs().saturating_add(margin.secs())),
        })
    }

    pub(super) fn nodes(&self) -> usize {
        self.needs.nodes.max(1) as usize
    }

    pub(super) fn required(&self) -> &[NodeName] {
        &self.needs.required
    }

    /// For how long the job needs a node to stay.
    pub(super) fn time(&self) -> Span {
        self.time
    }

    /// The largest part that the job takes of any resource of the node, if it fits.
    pub(super) fn share_of(&self, seat: &Seat) -> Option<u64> {
        let (needs, record) = (self.needs, &seat.record);
        let names_them_all = needs.required.len() >= self.nodes();
        let is_allowed = (!names_them_all || needs.required.contains(&record.name))
            && !needs.excluded.contains(&record.name)
            && self.constraint.as_ref().is_none_or(|it| it.admits(record))
            && seat.until.is_none_or(|until| seat.from + self.time <= until);
        let share = |(wanted, owned): (u64, u64)| {
            (wanted <= owned).then(|| wanted.saturating_mul(WHOLE_NODE) / owned.max(1))
        };
        let cpus = share((needs.cpus.max(1).into(), record.cpus.into())).filter(|_| is_allowed)?;
        let memory = share((needs.memory, record.memory))?;
        let gres =
            self.gres.iter().try_fold(0, |most, it| Some(share(it.out_of(record))?.max(most)))?;
        Some(match (needs.is_exclusive, self.allocates_memory) {
            (true, _) => WHOLE_NODE,
            (false, true) if needs.memory == 0 => WHOLE_NODE,
            (false, true) => cpus.max(gres).max(memory),
            (false, false) => cpus.max(gres),
        })
    }
}
