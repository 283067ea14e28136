//! Whether jobs can run on a node that has come to a place.

use super::Finding;
use crate::config::Place;
use crate::fleet::{ClusterSetup, Fleet, LongTimeLimit, Misfit, partition_name};
use crate::{Span, hostlist};

pub(super) fn examine(
    place: Place<'_>,
    setup: &ClusterSetup,
    fleet: &Fleet<'_>,
) -> Option<Finding> {
    let (id, feature, name) = (&place.cluster.id, place.feature, partition_name(place));
    let records = &fleet.view(id).ok()?.records;
    let members = records.iter().filter(|it| it.is_enrolled() && it.has_feature(feature.as_str()));
    let outside = members.filter(|it| !it.partitions.iter().any(|own| own == name));
    let outside = hostlist::fold(outside.map(|record| &record.name));
    if setup.partition(name).is_some() && !outside.is_empty() {
        let problem = format!(
            "the partition {name} of {id} leaves out {outside}, with the feature {feature}"
        );
        return Some(Finding::error("partition", problem, Misfit::not_in_partition(place).fix()));
    }
    if let Some(misfit) = setup.partition_misfit(place, records) {
        return Some(Finding::error("partition", misfit.to_string(), misfit.fix()));
    }
    if let Some(misfit) = setup.closed(place.cluster, name) {
        return Some(Finding::warning("partition", misfit.to_string(), misfit.fix()));
    }

    let longest = fleet.config.policy(feature.as_str()).max_duration;
    let only_lends =
        longest.is_none() && fleet.nodes().any(|node| node.home.as_ref() == Some(feature));
    let problem = LongTimeLimit::of(setup.partition(name)?, longest.unwrap_or(Span::YEAR));
    let fix = format!("give the partition {name} of {id} a DefaultTime shorter than its loans");
    Some(Finding::warning("time-limit", problem.filter(|_| !only_lends)?.to_string(), fix))
}
