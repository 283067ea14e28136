//! Why a place could not put a node to work, and how to mend that.

use crate::config::{Cluster, Place};
use crate::slurm::{Partition, Settings};
use crate::{ClusterId, Feature, Span, printable};

/// Why a place could not put a node to work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it and its fields")]
pub enum Misfit {
    #[error("{servers} is the controller of '{real}', not of '{named}'")]
    WrongCluster { cluster: ClusterId, servers: String, real: String, named: String },
    #[error("{cluster} has no partition {partition}")]
    NoPartition { cluster: ClusterId, feature: Feature, partition: String },
    #[error("the partition {partition} of {cluster} does not take the nodes of {feature}")]
    NotInPartition { cluster: ClusterId, feature: Feature, partition: String },
    #[error("the partition {partition} of {cluster} is {state}")]
    PartitionClosed { cluster: ClusterId, partition: String, state: String },
    #[error("{cluster} does not know the generic resource '{kind}'")]
    UnknownGres { cluster: ClusterId, kind: String },
    #[error("under no switch of {0}")]
    NoSwitch(ClusterId),
    #[error("under topology/tree, a node that is new to {0} gets jobs only after a reconfigure")]
    NeedsReconfigure(ClusterId),
    #[error("{0} may switch a drained node off for good")]
    MaySleepDrained(ClusterId),
}

impl Misfit {
    /// What to do about it.
    pub fn fix(&self) -> String {
        let node_set = |feature, partition| {
            format!(
                "put NodeSet=ns_{feature} Feature={feature} and PartitionName={partition} \
                 Nodes=ns_{feature} in its slurm.conf"
            )
        };
        match self {
            Self::WrongCluster { cluster, .. } => {
                format!("correct cluster or server under [{cluster}] in clusters.ini")
            }
            Self::NoPartition { feature, partition, .. } => format!(
                "{}, or set partition under [profile.{feature}] in flurm.toml",
                node_set(feature, partition)
            ),
            Self::NotInPartition { feature, partition, .. } => node_set(feature, partition),
            Self::PartitionClosed { partition, .. } => {
                format!("run scontrol update PartitionName={partition} State=UP there")
            }
            Self::MaySleepDrained(_) => "add DRAIN to SuspendExcStates in its slurm.conf".into(),
            Self::NoSwitch(_) => "name it in topology.conf there, and reconfigure".into(),
            Self::NeedsReconfigure(cluster) => format!(
                "let Flurm do that once for each node, with reconfigure = true under \
                 [cluster.{cluster}] in flurm.toml"
            ),
            Self::UnknownGres { cluster, kind } => format!(
                "add {kind} to its GresTypes and gres.conf, or set slurmd_conf = \"Gres=\" under \
                 [cluster.{cluster}] in flurm.toml"
            ),
        }
    }

    pub(crate) fn with_fix(&self) -> String {
        format!("{self}: {}", self.fix())
    }

    pub(crate) fn not_in_partition(place: Place<'_>) -> Self {
        let (cluster, feature) = (place.cluster.id.clone(), place.feature.clone());
        Self::NotInPartition { cluster, feature, partition: printable(partition_name(place)) }
    }

    pub(crate) fn of_name(cluster: &Cluster, settings: &Settings) -> Option<Self> {
        let real = settings.get("ClusterName")?;
        (!real.eq_ignore_ascii_case(&cluster.slurm_name)).then(|| Self::WrongCluster {
            cluster: cluster.id.clone(),
            servers: cluster.server_list(),
            real: printable(real),
            named: cluster.slurm_name.clone(),
        })
    }
}

pub(crate) fn partition_name(place: Place<'_>) -> &str {
    place.profile.partition.as_deref().unwrap_or(place.feature.as_str())
}

/// A partition whose default time limit is too long for a job to start during a loan.
///
/// Slurm starts only jobs that end before the loan's return trigger begins.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a job starts only if it ends before the loan does, and the default time limit in {partition} \
     is {}",
    .limit.map_or("unlimited".into(), |limit| limit.to_string())
)]
#[non_exhaustive]
pub struct LongTimeLimit {
    /// The partition's name.
    pub partition: String,
    /// Its default time limit, if it has one.
    pub limit: Option<Span>,
}

impl LongTimeLimit {
    pub(crate) fn of(partition: &Partition, loan: Span) -> Option<Self> {
        let limit = partition.default_time;
        limit.is_none_or(|it| it >= loan).then(|| Self { partition: partition.name.clone(), limit })
    }
}
