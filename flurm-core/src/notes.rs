//! What one cluster knows of a node's moves: all that a node without its state has to go by.

use crate::config::{Cluster, Config, Place};
use crate::slurm::{Closure, NodeRecord, Notice, Reservation};
use crate::trigger::{self, Trigger};
use crate::{ClusterId, Feature, NodeName, Timestamp};

/// Flurm's notes on one node in one cluster.
///
/// Nothing here needs a reservation's comment, which Slurm 22.05 does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeNotes {
    /// The feature that the cluster's record of the node has, if there is a record.
    pub place: Option<Feature>,
    /// Why Flurm has closed that record.
    pub closure: Option<Closure>,
    /// Why the node needs a person, such as the failure of its last move.
    pub notice: Option<Notice>,
    /// The node's triggers, soonest first.
    pub triggers: Vec<Trigger>,
}

impl NodeNotes {
    /// Reads them from the cluster's record of the node, and from its reservations.
    pub fn read(
        config: &Config,
        cluster: &Cluster,
        node: &NodeName,
        record: Option<&NodeRecord>,
        reservations: &[Reservation],
    ) -> Self {
        let own = reservations.iter().filter(|it| it.nodes.contains(node));
        let mut triggers: Vec<_> = own.filter_map(|it| Trigger::read(it, config)).collect();
        triggers.sort_by_key(|trigger| trigger.start);
        let place = record.and_then(|record| config.place_of(&cluster.id, record));
        Self {
            place: place.map(|place| place.feature.clone()),
            closure: record.and_then(NodeRecord::our_drain),
            notice: record.and_then(|record| Notice::of(record, reservations)),
            triggers,
        }
    }

    /// The triggers that end a loan to this cluster. Each names the node's home.
    pub fn returns(&self) -> impl Iterator<Item = &Trigger> {
        self.triggers.iter().filter(|trigger| trigger::is_return(trigger))
    }

    /// Where the node is going or has gone, if it has set out from here.
    pub fn destination(&self) -> Option<&Feature> {
        match self.closure.as_ref()? {
            Closure::Leaving(to, _) | Closure::Moved(to, _) => Some(to),
            Closure::Arriving => None,
        }
    }

    /// The triggers that have begun, latest last.
    pub fn begun(&self, now: Timestamp) -> impl DoubleEndedIterator<Item = &Trigger> {
        self.triggers.iter().filter(move |trigger| trigger.start <= now)
    }
}

impl Config {
    /// The place that a record in `cluster` says its node has.
    pub(crate) fn place_of(&self, cluster: &ClusterId, record: &NodeRecord) -> Option<Place<'_>> {
        self.places().find(|place| {
            place.cluster.id == *cluster && record.has_feature(place.feature.as_str())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Span;
    use crate::config::Source;

    #[test]
    fn the_destination_a_failure_and_the_way_home_are_known_without_reservation_comments() {
        let ini = b"[offline]\ncluster=a\nserver=a\nfeatures=main\n\
                    [online]\ncluster=b\nserver=b\nfeatures=xyz\n";
        let config = Config::parse(Source::new("clusters.ini", ini), None).unwrap();
        let [main, xyz] = ["main", "xyz"].map(|feature| config.place(feature).unwrap());
        let (node, now): (NodeName, _) = ("n1".parse().unwrap(), Timestamp::from_epoch(1000));
        let end = now + Span::from_secs(3600);

        let mut record = NodeRecord::new(node.clone());
        (record.state, record.features) = (vec!["DRAIN".into()], vec!["main".into()]);
        record.reason = Some("flurm: moved to xyz in online : Not responding".into());
        record.comment = Some("flurm: failed: no mount".into());
        let name = "flurm_offline_xyz_20250527210439_3".into();
        let asking = [trigger::reservation(name, node.clone(), now, Some(end))];
        let at_home = NodeNotes::read(&config, main.cluster, &node, Some(&record), &asking);
        assert_eq!(at_home.destination(), Some(xyz.feature));
        assert_eq!(at_home.notice, Some(Notice::Failed("no mount".into())));

        let back = [trigger::return_reservation(&xyz.cluster.id, &node, main.feature, end, now)];
        let lent = NodeNotes::read(&config, xyz.cluster, &node, None, &back);
        assert_eq!((lent.returns().count(), lent.destination()), (1, None));
    }
}
