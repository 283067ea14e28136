//! `flurm-status` on a node.

use flurm_site::node::{NextMove, NodeStatus};
use flurm_site::printable;

pub(crate) fn node(status: &NodeStatus) -> String {
    let zone = &status.zone;
    let next_move = match (&status.next_move, &status.bookings_unknown) {
        (Some(NextMove { cluster, feature, at, .. }), _) => {
            let at = zone.local(*at).format("%FT%T");
            format!("Moving to cluster={cluster} and partition={feature} at {at}")
        }
        (None, Some(why)) => format!("Pending moves unknown: {}", printable(why)),
        (None, None) => "No pending moves".into(),
    };
    let next_check = match status.next_check {
        Some(at) => {
            let (time, name) = (zone.local(at).format("%a %F %T"), zone.abbreviation(at));
            format!("active. Next run: {time} {name}")
        }
        None => "inactive. Start it: systemctl start flurm-check.timer".into(),
    };
    let paused = status.paused.then_some("no move begins until flurm-agent resume");
    let notes = [
        ("Waiting", status.waiting.as_deref()),
        ("Paused", paused.filter(|_| status.waiting.is_none())),
        ("Last move failed", status.failure.as_deref()),
    ];
    let note = |(label, text): (_, Option<_>)| Some(format!("\n{label}: {}", printable(text?)));
    let notes: String = notes.into_iter().filter_map(note).collect();
    format!("Current cluster {}\n{next_move}\nNext move check {next_check}{notes}", status.cluster)
}
