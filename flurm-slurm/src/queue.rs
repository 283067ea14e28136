//! The calls that are about queued jobs: the site's, and the empty ones that wake a node.

use flurm_core::config::Cluster;
use flurm_core::ports::PortResult;
use flurm_core::slurm::WaitingJob;
use flurm_core::{NodeName, hostlist};

use crate::client::{self, Program, read};
use crate::parse::{self, HOLDING_STATES, Sharing};

const WAKE_JOB: &str = "flurm-wake";
/// Slurm's answers when it has no node for a job, as opposed to a site's policy against the job.
const NO_NODE: [&str; 2] =
    ["Requested topology configuration is not available", "Requested node configuration"];

pub(crate) fn holds_nodes(cluster: &Cluster, job: u32) -> PortResult<bool> {
    let job = format!("--jobs={job}");
    let arguments = ["--noheader", "--all", "--format=%A", HOLDING_STATES, &job];
    match client::run(cluster, Program::Squeue, &arguments) {
        Err(failure) if failure.says("Invalid job id") => Ok(false),
        output => read(cluster, "a job", output, |text| Ok(!text.is_empty())),
    }
}

pub(crate) fn waiting_jobs(cluster: &Cluster, partition: &str) -> PortResult<Vec<WaitingJob>> {
    let ask = |sharing| {
        let (partition, format) =
            (format!("--partition={partition}"), parse::waiting_format(sharing));
        let fixed = ["--noheader", "--all", "--noconvert", "--states=PENDING", "--sort=-p,i"];
        let output = client::run(
            cluster,
            Program::Squeue,
            &[&fixed[..], &[&partition, "--Format", &format]].concat(),
        );
        read(cluster, "the queue", output, |text| parse::waiting_jobs(text, sharing))
    };
    let has_new_column = || {
        let help = client::run(cluster, Program::Squeue, &["--helpFormat"]);
        help.is_ok_and(|it| {
            String::from_utf8_lossy(&it).split_whitespace().any(|it| it == "Exclusive")
        })
    };
    match ask(Sharing::OverSubscribe)? {
        jobs if jobs.iter().any(|job| job.needs.is_exclusive) && has_new_column() => {
            ask(Sharing::Exclusive)
        }
        jobs => Ok(jobs),
    }
}

pub(crate) fn wake_jobs(cluster: &Cluster) -> PortResult<Vec<String>> {
    // The controller itself picks out one user's jobs, and would otherwise send them all.
    let arguments = ["--noheader", "--all", "--user=0", "--name", WAKE_JOB, "--format=%v"];
    let output = client::run(cluster, Program::Squeue, &arguments);
    read(cluster, "the jobs that wake nodes", output, |text| {
        Ok(text.lines().map(str::to_owned).collect())
    })
}

/// The arguments with which scancel finds it.
pub(crate) fn wake_job_in(reservation: &str) -> Vec<String> {
    vec![format!("--name={WAKE_JOB}"), format!("--reservation={reservation}")]
}

pub(crate) fn could_start_job(
    cluster: &Cluster,
    reservation: &str,
    partitions: &[String],
) -> PortResult<bool> {
    let mut arguments = empty_job(reservation, partitions);
    arguments.push("--test-only".into());
    match client::run(cluster, Program::Sbatch, &arguments) {
        Ok(_) => Ok(true),
        Err(failure) if failure.says_any(&NO_NODE) => Ok(false),
        Err(failure) if failure.is_about_contact() => {
            Err(failure.of_read(cluster, "whether a job could start"))
        }
        // A site may let root submit nothing, which says nothing about the node.
        Err(_) => Ok(true),
    }
}

pub(crate) fn named_nodes(cluster: &Cluster) -> PortResult<Vec<NodeName>> {
    // A running job may be requeued, and then names its nodes again.
    let output = client::run(cluster, Program::Squeue, &["--noheader", "--all", "--format=%n %x"]);
    read(cluster, "the queued jobs", output, |text| {
        let mut lists: Vec<_> = text.split_ascii_whitespace().collect();
        lists.sort_unstable();
        lists.dedup();
        // Slurm also takes a NodeSet or a file here, which names no node of ours.
        Ok(lists.into_iter().filter_map(|list| hostlist::expand(list).ok()).flatten().collect())
    })
}

/// The arguments for sbatch.
pub(crate) fn empty_job(reservation: &str, partitions: &[String]) -> Vec<String> {
    let fixed = ["--time=1", "--no-requeue", "--chdir=/", "--output=/dev/null"];
    let mut arguments = Vec::from(fixed.map(str::to_owned));
    arguments.extend([
        format!("--job-name={WAKE_JOB}"),
        format!("--reservation={reservation}"),
        format!("--partition={}", partitions.join(",")),
        "--wrap=true".into(),
    ]);
    arguments
}
