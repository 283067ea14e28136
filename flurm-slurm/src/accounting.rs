//! The jobs that have run, from slurmdbd.

use std::collections::HashSet;
use std::ops::Range;

use flurm_core::config::Cluster;
use flurm_core::ports::PortResult;
use flurm_core::slurm::{JobRun, Settings};
use flurm_core::{NodeName, Timestamp};

use crate::client::{self, Program, read};
use crate::parse;

pub(crate) fn job_runs(
    cluster: &Cluster,
    settings: &Settings,
    nodes: &[NodeName],
    during: Range<Timestamp>,
) -> PortResult<Vec<JobRun>> {
    // The controller names its database as it sees it.
    let named = settings.get("AccountingStorageHost").filter(|host| *host != "localhost");
    let host = named.or(cluster.servers.first().map(|server| server.host.as_str()));
    let port = settings.get("AccountingStoragePort");
    let lines = [("Type", Some("accounting_storage/slurmdbd")), ("Host", host), ("Port", port)];
    let line = |(key, value): (_, Option<_>)| Some(format!("AccountingStorage{key}={}\n", value?));
    let config: String = lines.into_iter().filter_map(line).collect();

    let time = |time: Timestamp| time.utc().format("%FT%T");
    let arguments = [
        "--noheader".to_owned(),
        "--parsable2".into(),
        "--allusers".into(),
        "--allocations".into(),
        "--duplicates".into(),
        "--format=Start,End,NodeList".into(),
        format!("--starttime={}", time(during.start)),
        format!("--endtime={}", time(during.end)),
    ];
    let output = client::run_with(cluster, Program::Sacct, &arguments, &config);
    let mut runs = read(cluster, "the accounting", output, parse::job_runs)?;
    // sacct picks by node only where the cluster's list of nodes has stayed the same.
    let nodes = HashSet::<_>::from_iter(nodes);
    runs.retain(|run| run.nodes.iter().any(|node| nodes.contains(node)));
    Ok(runs)
}
