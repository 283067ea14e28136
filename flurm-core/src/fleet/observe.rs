//! Reads the clusters into a [`Fleet`].

use std::{panic, thread};

use super::{ClusterSetup, ClusterView, Fleet, Gap};
use crate::config::{Cluster, Config};
use crate::ports::{Clock, PortResult, Slurm};
use crate::slurm::{NodeRecord, Reservation, Settings};
use crate::{Zone, trigger};

/// How much of a cluster to read. Each level adds calls to the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    NodesAndReservations,
    Settings,
    /// Also the partitions and the topology.
    Setup,
}

/// Reads the clusters for one caller.
#[derive(Clone, Copy)]
pub(crate) struct Observer<'c, 'a> {
    pub(crate) config: &'c Config,
    pub(crate) slurm: &'a dyn Slurm,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) zone: &'a Zone,
    pub(crate) as_root: bool,
}

/// What one controller answered.
struct Answers {
    records: Vec<NodeRecord>,
    reservations: Vec<Reservation>,
    setup: Option<ClusterSetup>,
    settings: Option<Settings>,
    /// Whether the caller is known to see every reservation.
    sees_all: bool,
}

impl<'c> Observer<'c, '_> {
    pub(crate) fn observe(&self, detail: impl Fn(&Cluster) -> Detail) -> Fleet<'c> {
        let clusters = self.config.clusters();
        // Side by side, the waits for controllers that are down do not add up.
        let answers: Vec<_> = thread::scope(|scope| {
            let asked: Vec<_> = clusters.iter().map(|it| self.ask(scope, it, detail(it))).collect();
            asked.into_iter().map(|answers| answers()).collect()
        });
        let (now, mut views, mut gaps) = (self.clock.now(), Vec::new(), Vec::new());
        for (cluster, answers) in clusters.iter().zip(answers) {
            match answers {
                Ok(Answers { records, reservations, setup, settings, sees_all }) => {
                    let mut view =
                        ClusterView::new(self.config, cluster, records, reservations, now);
                    (view.setup, view.settings) = (setup, settings);
                    let is_private = |it: &Settings| it.lists("PrivateData", "reservations");
                    if !sees_all && view.settings().is_some_and(is_private) {
                        gaps.push(Gap::Hidden(cluster.id.clone()));
                    }
                    views.push(view);
                }
                Err(error) => gaps.push(Gap::Missing(cluster.id.clone(), error)),
            }
        }
        Fleet::new(self.config, now, self.zone.clone(), views, gaps)
    }

    /// Begins to ask one controller, and gives the function that waits for its answers.
    fn ask<'s>(
        &'s self,
        scope: &'s thread::Scope<'s, '_>,
        cluster: &'s Cluster,
        detail: Detail,
    ) -> impl FnOnce() -> PortResult<Answers> {
        let (config, slurm) = (self.config, self.slurm);
        // A node makes its return trigger before it opens. So with the records read first, an open
        // node is never seen without that trigger.
        let lists = ahead(scope, slurm, |slurm| slurm.nodes_then_reservations(cluster));
        let read_setup = |slurm: &dyn Slurm| ClusterSetup::read(slurm, cluster);
        let setup = (detail == Detail::Setup).then(|| ahead(scope, slurm, read_setup));
        move || {
            let (records, reservations) = lists()?;
            // A sleeping node is woken by a job, which needs a partition that is up.
            let may_wake = detail == Detail::Settings && records.iter().any(NodeRecord::is_asleep);
            let setup = setup.map(|wait| wait()).or_else(|| may_wake.then(|| read_setup(slurm)));
            let setup = setup.transpose()?;
            // Triggers are root's, so whoever sees one sees them all.
            let sees_all = self.as_root
                || reservations.iter().any(|it| trigger::destination(&it.name, config).is_some());
            let needs_settings = setup.is_none() && (detail == Detail::Settings || !sees_all);
            let settings = needs_settings.then(|| slurm.settings(cluster)).transpose()?;
            Ok(Answers { records, reservations, setup, settings, sees_all })
        }
    }
}

/// Asks now in a thread of its own, if it can have one. Otherwise it asks when the answer is wanted.
fn ahead<'s, T: Send + 's>(
    scope: &'s thread::Scope<'s, '_>,
    slurm: &'s dyn Slurm,
    ask: impl Fn(&dyn Slurm) -> T + Copy + Send + 's,
) -> impl FnOnce() -> T {
    let asking = slurm
        .shared()
        .and_then(|shared| thread::Builder::new().spawn_scoped(scope, move || ask(shared)).ok());
    move || match asking {
        Some(asking) => asking.join().unwrap_or_else(|it| panic::resume_unwind(it)),
        None => ask(slurm),
    }
}
