//! What `flurm-status` says on a node.

use std::fmt;

use flurm_core::ports::{Clock, Slurm};
use flurm_core::{ClusterId, Feature, NodeName, Timestamp, printable, trigger};
use flurm_slurm::Scontrol;
use flurm_systemd::{Manager, Switch};
use serde::{Serialize, Serializer};

use super::check::Findings;
use super::node::Node;
use crate::clock::{SystemClock, system_zone};
use crate::config_files::ConfigDir;
use crate::exit::{Failure, Outcome, say, say_json, warn};
use crate::requester::is_root;

#[derive(Debug, Serialize)]
struct Status {
    node: NodeName,
    cluster: ClusterId,
    feature: Feature,
    home: Feature,
    phase: &'static str,
    until: Option<Iso>,
    next_move: Option<Move>,
    /// Why there may be bookings that `next_move` does not show.
    bookings_unknown: Option<String>,
    next_check: Option<Iso>,
    paused: bool,
    waiting: Option<String>,
    failure: Option<String>,
}

#[derive(Debug, Serialize)]
struct Move {
    cluster: ClusterId,
    feature: Feature,
    at: Iso,
}

#[derive(Clone, Copy, Debug)]
struct Iso(Timestamp);

impl Serialize for Iso {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(&self.0)
    }
}

/// Prints the status of this node. It needs no root.
pub(crate) fn node_status(config_dir: &ConfigDir, json: bool) -> Outcome {
    let node = Node::open(config_dir)?;
    let findings = Findings::last(&node.layout);
    findings.warnings.iter().for_each(warn);
    if let (None, Some(why)) = (node.state()?, &findings.waiting) {
        return Err(Failure::failed(why));
    }
    let status = Status::of(&node, findings)?;
    match json {
        true => say_json(&status),
        false => say(status),
    }
}

impl Status {
    fn of(node: &Node, findings: Findings) -> Outcome<Self> {
        let (state, place) = node.whereabouts()?;
        let slurm = Scontrol::new();
        let (reservations, mut bookings_unknown) = match slurm.reservations(place.cluster) {
            Ok(reservations) => (reservations, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        let may_be_hidden = bookings_unknown.is_none() && !is_root();
        let hides =
            || slurm.settings(place.cluster).map(|it| it.lists("PrivateData", "reservations"));
        if may_be_hidden && hides()? {
            bookings_unknown = Some("Slurm's PrivateData hides reservations: ask as root".into());
        }
        for shared in
            reservations.iter().filter(|it| it.nodes.len() > 1 && it.nodes.contains(&node.name))
        {
            if trigger::destination(&shared.name, &node.config).is_some() {
                let name = printable(&shared.name);
                warn(format_args!("{name} moves nothing: make one reservation for each node"));
            }
        }
        let manager = Manager::connect()?;
        if manager.has_check_failed()? {
            warn("the last check has failed: see journalctl -u flurm-check");
        }
        let next = state.pending_move(&node.config, &node.name, &reservations, SystemClock.now());
        let next_move = next.and_then(|next| {
            let cluster = node.config.place(next.to.as_str())?.cluster.id.clone();
            Some(Move { cluster, feature: next.to, at: Iso(next.at) })
        });
        Ok(Self {
            node: node.name.clone(),
            cluster: place.cluster.id.clone(),
            feature: place.feature.clone(),
            home: state.stay().home().clone(),
            phase: state.phase_name(),
            until: state.stay().until().map(Iso),
            next_move,
            bookings_unknown,
            next_check: manager.next_check()?.map(Iso),
            paused: Switch::Paused.is_on(&node.layout),
            waiting: findings.waiting,
            failure: state.failure().map(str::to_owned),
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = system_zone();
        writeln!(f, "Current cluster {}", self.cluster)?;
        match (&self.next_move, &self.bookings_unknown) {
            (Some(Move { cluster, feature, at }), _) => {
                let at = zone.local(at.0).format("%FT%T");
                writeln!(f, "Moving to cluster={cluster} and partition={feature} at {at}")
            }
            (None, Some(why)) => writeln!(f, "Pending moves unknown: {}", printable(why)),
            (None, None) => writeln!(f, "No pending moves"),
        }?;
        match self.next_check {
            Some(Iso(at)) => {
                let (time, name) = (zone.local(at).format("%a %F %T"), zone.abbreviation(at));
                write!(f, "Next move check active. Next run: {time} {name}")
            }
            None => {
                write!(f, "Next move check inactive. Start it: systemctl start flurm-check.timer")
            }
        }?;
        let paused = self.paused.then_some("no move begins until flurm-agent resume");
        let notes = [
            ("Waiting", self.waiting.as_deref()),
            ("Paused", paused.filter(|_| self.waiting.is_none())),
            ("Last move failed", self.failure.as_deref()),
        ];
        let mut notes = notes.into_iter().filter_map(|(label, text)| Some((label, text?)));
        notes.try_for_each(|(label, text)| write!(f, "\n{label}: {}", printable(text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_json_is_as_scripts_know_it() {
        let at = Iso(Timestamp::from_epoch(1_804_118_400));
        let (cluster, feature) = ("offline".parse().unwrap(), "main".parse().unwrap());
        let status = Status {
            node: "n1".parse().unwrap(),
            cluster: "online".parse().unwrap(),
            feature: "beam".parse().unwrap(),
            home: "main".parse().unwrap(),
            phase: "resting",
            until: Some(at),
            next_move: Some(Move { cluster, feature, at }),
            bookings_unknown: None,
            next_check: Some(at),
            paused: false,
            waiting: Some("jobs are still running on this node".into()),
            failure: None,
        };
        let text = serde_json::to_string_pretty(&status).unwrap() + "\n";
        assert_eq!(text, include_str!("../../tests/golden/status-node.json"));
    }
}
