//! What is wrong with a site's set-up, and how to put it right.

use crate::Span;
use crate::config::Place;
use crate::slurm::Partition;

/// Why jobs might not run at `place` during a loan of this length.
pub(crate) fn booking_warning(
    place: Place<'_>,
    partitions: &[Partition],
    length: Option<Span>,
) -> Option<String> {
    let name = place.profile.partition.as_deref().unwrap_or(place.feature.as_str());
    let (partition, length) = (partitions.iter().find(|it| it.name == name)?, length?);
    let limit = partition.default_time.map_or("unlimited".into(), |limit| limit.to_string());
    partition.default_time.is_none_or(|limit| limit >= length).then(|| {
        format!(
            "a job starts only if it ends before the loan does, and the default time limit of \
             {name} is {limit}: submit with --time"
        )
    })
}
