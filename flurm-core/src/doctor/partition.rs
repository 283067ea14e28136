//! Whether jobs can run on a node that has come to a place.

use super::Finding;
use crate::config::Place;
use crate::fleet::Fleet;
use crate::slurm::Partition;
use crate::{Span, hostlist};

fn name(place: Place<'_>) -> &str {
    place.profile.partition.as_deref().unwrap_or(place.feature.as_str())
}

fn find<'p>(place: Place<'_>, partitions: &'p [Partition]) -> Option<&'p Partition> {
    partitions.iter().find(|partition| partition.name == name(place))
}

/// Why jobs would not start in a loan of this length: its return trigger is in their way.
fn too_long(partition: &Partition, loan: Span) -> Option<String> {
    let limit = partition.default_time.map_or("unlimited".into(), |limit| limit.to_string());
    partition.default_time.is_none_or(|limit| limit >= loan).then(|| {
        format!(
            "a job starts only if it ends before the loan does, and the default time limit in {} is {limit}",
            partition.name
        )
    })
}

pub(crate) fn booking_warning(
    place: Place<'_>,
    partitions: &[Partition],
    length: Option<Span>,
) -> Option<String> {
    match find(place, partitions) {
        Some(partition) => Some(format!("{}: submit with --time", too_long(partition, length?)?)),
        None => Some(format!(
            "{} shows no partition {}: see flurm-agent doctor",
            place.cluster.id,
            name(place)
        )),
    }
}

pub(super) fn examine(
    place: Place<'_>,
    partitions: &[Partition],
    fleet: &Fleet<'_>,
) -> Option<Finding> {
    let (id, feature, name) = (&place.cluster.id, place.feature, name(place));
    let records = fleet.view(id).ok()?.records.iter();
    let members: Vec<_> = records.filter(|record| record.has_feature(feature.as_str())).collect();
    let node_set = format!(
        "NodeSet=ns_{feature} Feature={feature} and PartitionName={name} Nodes=ns_{feature}"
    );

    let Some(partition) = find(place, partitions) else {
        // The agent, too, accepts any partition that already takes the feature's nodes.
        let has_another =
            place.profile.partition.is_none() && members.iter().any(|it| !it.partitions.is_empty());
        let fix = format!(
            "put {node_set} in its slurm.conf, or set partition under [profile.{feature}] in flurm.toml"
        );
        return (!has_another)
            .then(|| Finding::error("partition", format!("{id} has no partition {name}"), fix));
    };
    let outside =
        members.iter().filter(|it| it.is_enrolled() && !it.partitions.contains(&partition.name));
    let outside = hostlist::fold(outside.map(|record| &record.name));
    if !outside.is_empty() {
        let problem = format!(
            "the partition {name} of {id} leaves out {outside}, with the feature {feature}"
        );
        return Some(Finding::error(
            "partition",
            problem,
            format!("put {node_set} in its slurm.conf"),
        ));
    }

    let longest = fleet.config.policy(feature.as_str()).max_duration;
    let only_lends =
        longest.is_none() && fleet.nodes().any(|node| node.home.as_ref() == Some(feature));
    let problem = too_long(partition, longest.unwrap_or(Span::YEAR)).filter(|_| !only_lends)?;
    let fix = format!("give the partition {name} of {id} a DefaultTime shorter than its loans");
    Some(Finding::warning("time-limit", problem, fix))
}
