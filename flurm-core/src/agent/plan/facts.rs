//! The facts that the planner can ask for. Each is declared here alone: its name, how long its
//! answer holds, and how it is read.

use std::any::Any;

use super::situation::Situation;
use super::{Flow, Next};
use crate::agent::boot::Boot;
use crate::agent::observation::{FactId, Question, Topic, Validity};
use crate::agent::{Ports, Reason};
use crate::config::{Cluster, Place};
use crate::notes::NodeNotes;
use crate::ports::{PortResult, SlurmdOptions};
use crate::slurm::{Job, NodeRecord, Partition, Purpose, Reservation, Settings};
use crate::trigger::Trigger;
use crate::{NodeName, Timestamp};

/// A fact about a cluster that the agent's own steps can change.
fn changing<'c>(name: &'static str, topic: Topic, cluster: &'c Cluster) -> FactId<'c> {
    let validity = Validity::UntilChanged(&cluster.id, topic);
    FactId { name, subject: cluster.id.as_str(), validity }
}

/// A fact about a cluster that is read once in a pass.
fn steady<'c>(name: &'static str, cluster: &'c Cluster) -> FactId<'c> {
    FactId { name, subject: cluster.id.as_str(), validity: Validity::WholePass }
}

fn outline_in(cluster: &Cluster) -> FactId<'_> {
    changing("outline", Topic::Records, cluster)
}

fn of_place<'c>(name: &'static str, place: Place<'c>) -> FactId<'c> {
    FactId { name, subject: place.feature.as_str(), validity: Validity::WholePass }
}

fn of_node(name: &'static str) -> FactId<'static> {
    FactId { name, subject: "", validity: Validity::WholePass }
}

impl<'c, 's> Situation<'c, 's> {
    /// The answer if it is known, or else the question. A read that failed is a wait.
    fn fact<T: Any>(
        &self,
        id: FactId<'c>,
        read: impl FnOnce(Ports<'_>) -> PortResult<T> + 'c,
    ) -> Flow<'c, &'s T> {
        match self.seen.get(id) {
            None => Err(Next::Look(Question::new(id, read))),
            Some(answer) => answer.or_else(|error| self.wait(Reason::Port(error))),
        }
    }

    /// The node's record. It may lack the times of the boot and of slurmd's start.
    pub(super) fn record(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s NodeRecord>> {
        self.outline(cluster)?.map_or_else(|| self.whole_record(cluster), |it| Ok(Some(it)))
    }

    /// The same, unless the record is in no partition. This alone is cheap when there is none.
    pub(super) fn outline(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s NodeRecord>> {
        let (id, node) = (outline_in(cluster), self.node);
        let outline = self.fact(id, |it| it.slurm.node_outline(cluster, node))?.as_ref();
        // That word may be left from a job that has ended, and hides whether the node is down.
        match outline.is_some_and(|it| it.has_state("MIXED")) && !self.has_job_processes()? {
            true => self.whole_record(cluster),
            false => Ok(outline),
        }
    }

    /// The record with its times, for which a client downloads every node.
    pub(super) fn whole_record(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s NodeRecord>> {
        let (id, node) = (changing("record", Topic::Records, cluster), self.node);
        self.fact(id, |it| it.slurm.node(cluster, node)).map(Option::as_ref)
    }

    /// When the slurmd that last registered began. That too takes every node, so it is read once.
    pub(super) fn last_registration(&self, cluster: &'c Cluster) -> Flow<'c, Option<Timestamp>> {
        let (id, node) = (steady("registration", cluster), self.node);
        match self.fact(id, |it| it.slurm.node(cluster, node)) {
            // The download takes a while, and the next write must not undo a drain of that time.
            Err(Next::Look(question)) => Err(Next::Look(question.renewing(outline_in(cluster)))),
            known => Ok(known?.as_ref().and_then(|it| it.slurmd_start)),
        }
    }

    /// The record in a cluster that the node is not in. Without one, all are needed for their count.
    pub(super) fn record_ahead(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s NodeRecord>> {
        match self.outline(cluster)? {
            Some(record) => Ok(Some(record)),
            None => Ok(self.records(cluster)?.iter().find(|it| it.name == *self.node)),
        }
    }

    /// The name of the record that the node makes for a moment when it changes its feature.
    pub(super) fn placeholder(&self) -> Flow<'c, NodeName> {
        let too_long = "the node's name is too long to change its feature in place";
        format!("flurm-for-{}", self.node).parse().or_else(|_| self.unfit(too_long.into()))
    }

    pub(super) fn has_placeholder(&self, cluster: &'c Cluster) -> Flow<'c, bool> {
        let name = self.placeholder()?;
        self.fact(changing("placeholder", Topic::Records, cluster), move |it| {
            it.slurm.node(cluster, &name)
        })
        .map(Option::is_some)
    }

    pub(super) fn records(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<NodeRecord>> {
        self.fact(steady("records", cluster), |it| it.slurm.nodes(cluster))
    }

    pub(super) fn reservations(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<Reservation>> {
        self.fact(changing("reservations", Topic::Reservations, cluster), |it| {
            it.slurm.reservations(cluster)
        })
    }

    /// The reservation that the node has made for a purpose.
    pub(super) fn own_reservation(
        &self,
        cluster: &'c Cluster,
        is_wanted: impl Fn(&Purpose) -> bool,
    ) -> Flow<'c, Option<&'s Reservation>> {
        let mut own = self.reservations(cluster)?.iter().filter(|it| it.nodes.contains(self.node));
        Ok(own.find(|it| Purpose::of(it).as_ref().is_some_and(&is_wanted)))
    }

    pub(super) fn is_flurms(&self, reservation: &Reservation) -> bool {
        reservation.is_made_by_agent() || Trigger::read(reservation, self.config).is_some()
    }

    /// The reservations that hold the node at this moment.
    pub(super) fn reservations_in_force(
        &self,
        cluster: &'c Cluster,
    ) -> Flow<'c, Vec<&'s Reservation>> {
        let holds = |it: &&Reservation| {
            it.start <= self.now && !it.is_over(self.now) && it.nodes.contains(self.node)
        };
        Ok(self.reservations(cluster)?.iter().filter(holds).collect())
    }

    pub(super) fn notes(&self, cluster: &'c Cluster) -> Flow<'c, NodeNotes> {
        let (record, reservations) = (self.record(cluster)?, self.reservations(cluster)?);
        Ok(NodeNotes::read(self.config, cluster, self.node, record, reservations))
    }

    pub(super) fn jobs(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<Job>> {
        let node = self.node;
        self.fact(changing("jobs", Topic::Jobs, cluster), |it| it.slurm.jobs(cluster, Some(node)))
    }

    /// Only the state's one awaited job is ever asked for.
    pub(super) fn holds_nodes(&self, cluster: &'c Cluster, job: u32) -> Flow<'c, bool> {
        let id = changing("awaited job", Topic::Jobs, cluster);
        self.fact(id, move |it| it.slurm.holds_nodes(cluster, job)).copied()
    }

    pub(super) fn partitions(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<Partition>> {
        self.fact(steady("partitions", cluster), |it| it.slurm.partitions(cluster))
    }

    pub(super) fn settings(&self, cluster: &'c Cluster) -> Flow<'c, &'s Settings> {
        self.fact(steady("settings", cluster), |it| it.slurm.settings(cluster))
    }

    pub(super) fn switched_nodes(&self, cluster: &'c Cluster) -> Flow<'c, &'s Vec<NodeName>> {
        self.fact(steady("switched nodes", cluster), |it| it.slurm.switched_nodes(cluster))
    }

    pub(super) fn has_wake_job(&self, cluster: &'c Cluster, trigger: &str) -> Flow<'c, bool> {
        let all = self
            .fact(changing("wake jobs", Topic::Jobs, cluster), |it| it.slurm.wake_jobs(cluster))?;
        Ok(all.iter().any(|it| it == trigger))
    }

    pub(super) fn is_named_by_jobs(&self, cluster: &'c Cluster) -> Flow<'c, bool> {
        self.fact(steady("named by jobs", cluster), |it| it.slurm.nodes_named_by_jobs(cluster))
            .map(|named| named.contains(self.node))
    }

    pub(super) fn could_start_job(
        &self,
        cluster: &'c Cluster,
        hold: &Reservation,
        record: &NodeRecord,
    ) -> Flow<'c, bool> {
        let (hold, partitions) = (hold.name.clone(), record.partitions.clone());
        let read = move |it: Ports<'_>| it.slurm.could_start_job(cluster, &hold, &partitions);
        self.fact(changing("could start a job", Topic::Records, cluster), read).copied()
    }

    pub(super) fn slurmd_options(&self) -> Flow<'c, &'s SlurmdOptions> {
        self.fact(of_node("slurmd's options"), |it| it.systemd.slurmd_options())
    }

    pub(super) fn boot(&self) -> Flow<'c, Boot> {
        let soft_reboots = self.fact(of_node("soft reboots"), |it| it.systemd.soft_reboots())?;
        Ok(Boot::new(&self.machine.host.boot_id, *soft_reboots))
    }

    pub(super) fn may_reboot(&self) -> Flow<'c> {
        self.fact(of_node("may reboot"), |it| it.systemd.check_may_reboot()).copied()
    }

    pub(super) fn has_job_processes(&self) -> Flow<'c, bool> {
        // A job can begin for as long as slurmd runs.
        let id = FactId { validity: Validity::UntilSlurmdIsBarred, ..of_node("job processes") };
        self.fact(id, |it| it.host.has_job_processes()).copied()
    }

    /// The node could boot into this place.
    pub(super) fn could_boot(&self, place: Place<'c>) -> Flow<'c> {
        let config = self.config;
        let read = move |it: Ports<'_>| it.systemd.check_bootable(&config.target(place));
        self.fact(of_place("could boot", place), read).copied()
    }

    /// The node could take on this place's profile.
    pub(super) fn could_enter(&self, place: Place<'c>) -> Flow<'c> {
        self.fact(of_place("could enter", place), move |it| it.host.check_profile(place)).copied()
    }

    pub(super) fn profile_is_in_force(&self, place: Place<'c>) -> Flow<'c> {
        self.fact(of_place("in force", place), move |it| it.host.verify_profile(place)).copied()
    }
}
