//! Where this node is, and what it will do next.

use flurm_core::ports::Slurm;
use flurm_core::{ClusterId, Feature, NodeName, Timestamp, Zone, trigger};
use flurm_systemd::{Installation, Layout, Manager, Switch};
use serde::Serialize;

use super::enrolled::EnrolledNode;
use super::findings::Findings;
use crate::config_dir::ConfigDir;
use crate::error::{HostRefusal, Result};
use crate::report::{as_text, as_text_or_null};
use crate::requester::is_root;
use crate::warning::Warning;

/// What `flurm-status` says on a node. It serializes to the JSON of `--json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeStatus {
    /// Its name in Slurm.
    pub node: NodeName,
    /// The cluster that it is in.
    pub cluster: ClusterId,
    /// The feature that it serves.
    pub feature: Feature,
    /// The feature that it rests in.
    pub home: Feature,
    /// `resting`, `leaving` or `arriving`
    pub phase: &'static str,
    /// When its loan ends.
    #[serde(serialize_with = "as_text_or_null")]
    pub until: Option<Timestamp>,
    /// Its next move.
    pub next_move: Option<NextMove>,
    /// Why there may be bookings that `next_move` does not show.
    pub bookings_unknown: Option<String>,
    /// When the timer starts the next check. `None` if the timer is stopped.
    #[serde(serialize_with = "as_text_or_null")]
    pub next_check: Option<Timestamp>,
    /// Whether its agent is paused.
    pub paused: bool,
    /// What the last check waits for.
    pub waiting: Option<String>,
    /// Why its last move failed.
    pub failure: Option<String>,
    /// The node's time zone, in which to show these times.
    #[serde(skip)]
    pub zone: Zone,
}

/// A move that is booked or due.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NextMove {
    /// The cluster that it leads to.
    pub cluster: ClusterId,
    /// The feature that it leads to.
    pub feature: Feature,
    /// When it may begin.
    #[serde(serialize_with = "as_text")]
    pub at: Timestamp,
}

/// Whether this host is enrolled as a node.
///
/// A damaged record of the installation counts as yes, so that [`status`] can say what is wrong.
pub fn is_enrolled() -> bool {
    Installation::read(&Layout::live()).map_or(true, |it| it.is_some_and(|it| it.is_node()))
}

/// The status of this node. It needs no root.
pub fn status(config_dir: &ConfigDir, mut warn: impl FnMut(Warning)) -> Result<NodeStatus> {
    config_dir.refuse_choice_under_sudo()?;
    let node = EnrolledNode::open(config_dir)?;
    let (site, Findings { waiting, warnings }) = (&node.site, Findings::last(&node.layout));
    warnings.into_iter().map(Warning::FromCheck).for_each(&mut warn);
    if node.state()?.is_none() {
        return Err(HostRefusal::StateLost(waiting).into());
    }
    let (state, place) = node.state_and_place()?;

    let (reservations, mut bookings_unknown) = match site.slurm.reservations(place.cluster) {
        Ok(reservations) => (reservations, None),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let may_be_hidden = bookings_unknown.is_none() && !is_root();
    if may_be_hidden && site.slurm.settings(place.cluster)?.lists("PrivateData", "reservations") {
        bookings_unknown = Some("Slurm's PrivateData hides reservations: ask as root".into());
    }
    let shared =
        reservations.iter().filter(|it| it.nodes.len() > 1 && it.nodes.contains(&node.name));
    for reservation in shared.filter(|it| trigger::destination(&it.name, &site.config).is_some()) {
        warn(Warning::SharedTrigger(reservation.name.clone()));
    }
    let manager = Manager::connect()?;
    if manager.has_check_failed()? {
        warn(Warning::CheckFailed);
    }
    let next = state.pending_move(&site.config, &node.name, &reservations, site.now());
    let next_move = next.and_then(|next| {
        let cluster = site.config.place(next.to.as_str())?.cluster.id.clone();
        Some(NextMove { cluster, feature: next.to, at: next.at })
    });
    Ok(NodeStatus {
        node: node.name.clone(),
        cluster: place.cluster.id.clone(),
        feature: place.feature.clone(),
        home: state.stay().home().clone(),
        phase: state.phase_name(),
        until: state.stay().until(),
        next_move,
        bookings_unknown,
        next_check: manager.next_check()?,
        paused: Switch::Paused.is_on(&node.layout),
        waiting,
        failure: state.failure().map(str::to_owned),
        zone: site.zone.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_json_is_as_scripts_know_it() {
        let at = Timestamp::from_epoch(1_804_118_400);
        let (cluster, feature) = ("offline".parse().unwrap(), "main".parse().unwrap());
        let status = NodeStatus {
            node: "n1".parse().unwrap(),
            cluster: "online".parse().unwrap(),
            feature: "beam".parse().unwrap(),
            home: "main".parse().unwrap(),
            phase: "resting",
            until: Some(at),
            next_move: Some(NextMove { cluster, feature, at }),
            bookings_unknown: None,
            next_check: Some(at),
            paused: false,
            waiting: Some("jobs are still running on this node".into()),
            failure: None,
            zone: Zone::utc(),
        };
        let text = serde_json::to_string_pretty(&status).unwrap() + "\n";
        assert_eq!(text, include_str!("../../../bins/flurm/tests/golden/status-node.json"));
    }
}
