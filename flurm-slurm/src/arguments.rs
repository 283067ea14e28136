//! The client and the arguments for each change.

use flurm_core::slurm::{CLEARED_REASON, Change, Reservation, StandIn};
use flurm_core::{NodeName, Timestamp};

use crate::client::Program;
use crate::queue;

/// `inactive` is what the node's record has as available features, but not as active ones.
pub(crate) fn of(change: &Change, inactive: &[String]) -> (Program, Vec<String>) {
    let update_reservation =
        |name: &str, field| command("update", format!("reservationname={name}"), &[field]);
    let for_scontrol = match change {
        Change::Drain(node, reason) => {
            update_node(node, &["state=drain".into(), reason_field(reason)])
        }
        Change::Resume(node) => {
            update_node(node, &["state=resume".into(), reason_field(CLEARED_REASON)])
        }
        Change::Open(node) => {
            update_node(node, &["state=idle".into(), reason_field(CLEARED_REASON)])
        }
        Change::Park(node) => update_node(node, &["state=future".into()]),
        Change::SetFeatures(node, features) => set_features(node, features, inactive),
        Change::SetComment(node, text) => update_node(node, &[format!("comment={text}")]),
        Change::SetExtra(node, text) => update_node(node, &[format!("extra={text}")]),
        Change::CreatePlaceholder(node) => {
            command("create", format!("nodename={node}"), &["state=future".into()])
        }
        Change::CreateStandIn(node, hardware) => create_stand_in(node, hardware),
        Change::DeleteNode(node) => command("delete", format!("nodename={node}"), &[]),
        Change::CreateReservation(reservation) => create_reservation(reservation),
        Change::MoveReservation(name, start) => {
            update_reservation(name, time_field("starttime", *start))
        }
        Change::SetReservationEnd(name, end) => {
            update_reservation(name, time_field("endtime", *end))
        }
        Change::SetReservationComment(name, text) => {
            update_reservation(name, format!("comment={text}"))
        }
        Change::DeleteReservation(name) => {
            command("delete", format!("reservationname={name}"), &[])
        }
        Change::Requeue(job) => command("requeue", job.to_string(), &[]),
        Change::KeepAwake(node) => command("update", format!("SuspendExcNodes+={node}"), &[]),
        Change::LetSleep(node) => command("update", format!("SuspendExcNodes-={node}"), &[]),
        Change::Reconfigure => vec!["reconfigure".into()],
        Change::QueueWakeJob(name, partitions) => {
            return (Program::Sbatch, queue::empty_job(name, partitions));
        }
        Change::CancelWakeJob(name) => return (Program::Scancel, queue::wake_job_in(name)),
    };
    (Program::Scontrol, for_scontrol)
}

/// A mode that the node is not booted into must not become active: Slurm would refuse its slurmd.
fn set_features(node: &NodeName, features: &[String], inactive: &[String]) -> Vec<String> {
    let active: Vec<_> = features.iter().filter(|it| !inactive.contains(it)).cloned().collect();
    let (available, active) = (features.join(","), active.join(","));
    update_node(
        node,
        &[format!("availablefeatures={available}"), format!("activefeatures={active}")],
    )
}

fn create_stand_in(node: &NodeName, hardware: &StandIn) -> Vec<String> {
    let StandIn { cpus, memory, features, gres, .. } = hardware;
    let mut fields =
        vec!["state=future".into(), format!("cpus={cpus}"), format!("realmemory={memory}")];
    for (key, items) in
        [("features", features), ("gres", gres)].into_iter().filter(|it| !it.1.is_empty())
    {
        fields
            .push(format!("{key}={}", Vec::from_iter(items.iter().map(String::as_str)).join(",")));
    }
    command("create", format!("nodename={node}"), &fields)
}

fn update_node(node: &NodeName, fields: &[String]) -> Vec<String> {
    command("update", format!("nodename={node}"), fields)
}

fn command(verb: &str, subject: String, fields: &[String]) -> Vec<String> {
    [&[verb.to_owned(), subject], fields].concat()
}

/// scontrol strips one pair of quotes. We add a pair, so that any in the text are kept.
fn reason_field(reason: &str) -> String {
    format!("reason=\"{reason}\"")
}

fn time_field(key: &str, time: Timestamp) -> String {
    format!("{key}=uts{}", time.epoch())
}

fn create_reservation(reservation: &Reservation) -> Vec<String> {
    let nodes: Vec<_> = reservation.nodes.iter().map(NodeName::as_str).collect();
    let mut fields = vec![
        format!("reservationname={}", reservation.name),
        "users=root".into(),
        format!("nodes={}", nodes.join(",")),
        time_field("starttime", reservation.start),
        // Only a reservation made with a duration keeps its length when its start moves.
        reservation.end.map_or("duration=365-00:00:00".into(), |end| time_field("endtime", end)),
        match (reservation.is_maintenance, reservation.overlaps) {
            (true, _) => "flags=ignore_jobs,maint".into(),
            (false, true) => "flags=ignore_jobs,overlap".into(),
            (false, false) => "flags=ignore_jobs".into(),
        },
    ];
    fields.extend(reservation.comment.iter().map(|comment| format!("comment={comment}")));
    command("create", "reservation".into(), &fields)
}
