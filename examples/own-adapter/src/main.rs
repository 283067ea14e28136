//! Brings its own [`Slurm`] adapter, and books through it.
//!
//! This one holds its clusters in memory, to try out a policy. One over slurmrestd has the same shape.

use std::cell::RefCell;
use std::error::Error;
use std::time::Duration;

use flurm_core::booking::{Desk, End, Request, Requester, Wanted};
use flurm_core::config::{Cluster, Config, Source};
use flurm_core::ports::{Clock, PortError, PortResult, Slurm};
use flurm_core::slurm::{
    Change, ENROLLED_FEATURE, Job, NodeRecord, Partition, Reservation, Settings,
};
use flurm_core::{ClusterId, NodeName, Span, Timestamp, Zone, hostlist};

const CLUSTERS_INI: &str = "[offline]\ncluster=a\nserver=ctl-a\nfeatures=main\n\
                            [online]\ncluster=b\nserver=ctl-b\nfeatures=beamline1\n";
const FLURM_TOML: &str = "[policy.beamline1]\ngroups = ['bl1']\nmax_nodes = 3\n";

/// Idle nodes in `offline`, and whatever reservations have been made.
struct Sandbox {
    nodes: Vec<NodeName>,
    reservations: RefCell<Vec<(ClusterId, Reservation)>>,
}

impl Slurm for Sandbox {
    fn node(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        Ok(self.nodes(cluster)?.into_iter().find(|record| record.name == *node))
    }

    fn nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeRecord>> {
        let idle = |name: &NodeName| {
            let mut record = NodeRecord::new(name.clone());
            record.state = vec!["IDLE".into(), "DYNAMIC_NORM".into()];
            record.features = vec!["main".into(), ENROLLED_FEATURE.into()];
            record.partitions = vec!["main".into()];
            record
        };
        Ok(self.nodes.iter().filter(|_| cluster.id.as_str() == "offline").map(idle).collect())
    }

    fn reservations(&self, cluster: &Cluster) -> PortResult<Vec<Reservation>> {
        let all = self.reservations.borrow();
        Ok(all.iter().filter(|(id, _)| *id == cluster.id).map(|(_, it)| it.clone()).collect())
    }

    fn jobs(&self, _: &Cluster, _: Option<&NodeName>) -> PortResult<Vec<Job>> {
        Ok(Vec::new())
    }

    fn partitions(&self, cluster: &Cluster) -> PortResult<Vec<Partition>> {
        let default_time = Some(Span::from_secs(3600));
        Ok(cluster.features.iter().map(|it| Partition::new(it.to_string(), default_time)).collect())
    }

    fn settings(&self, cluster: &Cluster) -> PortResult<Settings> {
        Ok(Settings::from_iter([("ClusterName", &cluster.slurm_name)]))
    }

    fn apply(&self, cluster: &Cluster, change: &Change) -> PortResult<()> {
        let mut all = self.reservations.borrow_mut();
        match change {
            Change::CreateReservation(new) => all.push((cluster.id.clone(), new.clone())),
            Change::DeleteReservation(name) => all.retain(|(_, it)| it.name != *name),
            // Refused promises that nothing changed. A write that timed out is MaybeApplied.
            _ => return Err(PortError::Refused(format!("the sandbox cannot {change}"))),
        }
        println!("  {}: {change}", cluster.id);
        Ok(())
    }
}

struct StoppedClock;

impl Clock for StoppedClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_epoch(1_804_118_400)
    }

    fn sleep(&self, _: Duration) {}
}

fn main() -> Result<(), Box<dyn Error>> {
    let config = Config::parse(
        Source::new("clusters.ini", CLUSTERS_INI.as_bytes()),
        Some(Source::new("flurm.toml", FLURM_TOML.as_bytes())),
    )?;
    let slurm = Sandbox { nodes: hostlist::expand("n[1-8]")?, reservations: RefCell::default() };
    let (zone, alice) = (Zone::utc(), Requester::new("alice".into(), vec!["bl1".into()]));
    let desk = Desk::new(&config, &zone, &slurm, &StoppedClock, &alice);

    let two_nodes = Wanted::Any(2, vec!["main".parse()?]);
    let request = Request::new("beamline1".parse()?, two_nodes, End::After("3d".parse()?));
    for _ in 0..2 {
        println!("alice asks for two nodes");
        match desk.book(&request) {
            Ok(plan) => {
                println!("  booked {}", hostlist::fold(plan.loans.iter().map(|(it, _)| &it.node)));
            }
            Err(error) => println!("  refused: {error}"),
        }
    }
    Ok(())
}
