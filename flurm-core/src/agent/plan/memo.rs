//! What a diskless node leaves in Slurm for its next boot, where the records and triggers would
//! not tell. On any other node, each of these rules holds at once.

use super::{Flow, Planner, best_effort, catch_wait};
use crate::agent::journey::MoveKind;
use crate::agent::phase::Departure;
use crate::config::{Cluster, Place};
use crate::slurm::{Change, Closure, Memo, Notice, Purpose};

impl<'c> Planner<'c, '_> {
    pub(super) fn keep_memo(&self, cluster: &'c Cluster, memo: Memo) -> Flow<'c> {
        if self.is_diskless() { self.keep_own(cluster, &Purpose::Memo(memo)) } else { Ok(()) }
    }

    pub(super) fn drop_memo(
        &self,
        cluster: &'c Cluster,
        is_meant: impl Fn(&Memo) -> bool,
    ) -> Flow<'c> {
        if !self.is_diskless() {
            return Ok(());
        }
        self.delete_own(cluster, |it| matches!(it, Purpose::Memo(memo) if is_meant(memo)))
    }

    /// The cluster has no memo of what the node no longer has to remember.
    pub(super) fn drop_spent_memos(&self, cluster: &'c Cluster) -> Flow<'c> {
        self.drop_memo(cluster, |memo| match memo {
            Memo::Drained(_) => !self.state.site_drains.contains_key(&cluster.id),
            Memo::Awake => !self.state.kept_awake.contains(&cluster.id),
            Memo::Unclean(place) => self.state.owes_cleanup.as_ref() != Some(place),
        })
    }

    /// A boot at any later point finds the way back, and does not set out again.
    pub(super) fn leave_word(
        &self,
        departure: &Departure,
        from: Place<'c>,
        to: Place<'c>,
    ) -> Flow<'c> {
        let (journey, cluster) = (&departure.journey, to.cluster);
        if !self.is_diskless() || !matches!(journey.kind, MoveKind::Return | MoveKind::Retreat) {
            return Ok(());
        }
        let Some(record) = self.record(cluster)? else { return Ok(()) };
        self.keep_debt(cluster)?;
        if let Some(failure) =
            self.state.failure.as_ref().filter(|_| journey.kind == MoveKind::Retreat)
        {
            best_effort(self.show(cluster, record, Some(Notice::Failed(failure.text.clone()))))?;
        }
        let is_spent = |it: &_| journey.to.home_trigger() != Some(it);
        for spent in journey.consumed().filter(|it| it.cluster == cluster.id && is_spent(it)) {
            if let Some(found) = self.find(cluster, spent)? {
                return self.change(cluster, Change::DeleteReservation(found.name.clone()));
            }
        }
        // Otherwise the record that the node parks at its source says where it went.
        let needs_no_source = !departure.joined
            || self.may_leave_unparked(from, to)
            || catch_wait(self.record(from.cluster))? == Ok(None);
        let says_moved = matches!(record.our_drain(), Some(Closure::Moved(..)));
        if needs_no_source && says_moved && record.is_away() {
            return self.drain(cluster, record, Closure::Arriving.to_string());
        }
        Ok(())
    }

    /// The cluster has saved whether the node still owes its `before_leave` commands.
    fn keep_debt(&self, cluster: &'c Cluster) -> Flow<'c> {
        let Some(place) = &self.state.owes_cleanup else {
            return self.drop_memo(cluster, |memo| matches!(memo, Memo::Unclean(_)));
        };
        let purpose = Purpose::Memo(Memo::Unclean(place.clone()));
        self.keep_own(cluster, &purpose)?;
        let memo = self.own_reservation(cluster, |it| *it == purpose)?.and_then(|it| it.memo());
        memo.map_or(Ok(()), |(_, written)| self.await_save(cluster, written))
    }
}
