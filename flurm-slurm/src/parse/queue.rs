//! `squeue` for pending jobs, and `sacct`

use flurm_core::hostlist;
use flurm_core::slurm::{JobRun, Needs, WaitingJob};

use super::timestamp;

const END: char = '\u{1f}';
const COLUMNS: [&str; 17] = [
    "JobID",
    "PriorityLong",
    "EligibleTime",
    "Reservation",
    "ArrayTaskID",
    "NumNodes",
    "NumCPUs",
    "MinMemory",
    "tres-alloc",
    "tres-per-node",
    "tres-per-job",
    "tres-per-task",
    "Feature",
    "TimeLimit",
    "ReqNodes",
    "ExcNodes",
    "Reason",
];
/// How the reasons begin that more nodes would cure.
const LACK_OF_NODES: [&str; 8] = [
    "Resources",
    "Priority",
    "None",
    "PartitionConfig",
    "PartitionNodeLimit",
    "ReqNodeNotAvail",
    "NodeDown",
    "Nodes required for job are",
];

/// A column that tells an exclusive job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    OverSubscribe,
    /// From Slurm 26.05, where the other says `NO` of most jobs.
    Exclusive,
}

pub(crate) fn waiting_format(sharing: Sharing) -> String {
    let columns = COLUMNS.map(|column| format!("{column}:{END}")).join(",");
    format!("{sharing:?}:{END},{columns}")
}

/// The jobs that only lack nodes.
///
/// Any user can put a line break into a constraint. Such a job is left out, and the others are not.
pub(crate) fn waiting_jobs(text: &str, sharing: Sharing) -> Result<Vec<WaitingJob>, &str> {
    if text.lines().next().is_some_and(|first| !first.contains(END)) {
        return Err(text);
    }
    Ok(text.lines().filter_map(|line| waiting_job(line, sharing)).collect())
}

fn waiting_job(line: &str, sharing: Sharing) -> Option<WaitingJob> {
    let cells: Vec<_> = line.split_terminator(END).map(str::trim).collect();
    let (&shares, cells) = cells.split_first()?;
    let &[id, priority, eligible, reservation, tasks, ref amounts @ .., reason] = cells else {
        return None;
    };
    let &[nodes, cpus, least_memory, all, per_node, per_job, per_task, ref wishes @ ..] = amounts
    else {
        return None;
    };
    let &[constraint, time, required, excluded] = wishes else { return None };
    let is_free_to_start = priority != "0"
        && filled(reservation).is_none()
        && LACK_OF_NODES.iter().any(|words| reason.starts_with(words));
    let since = timestamp(eligible).filter(|_| is_free_to_start)?;

    let mut needs = Needs::default();
    needs.nodes = nodes.split('-').next()?.parse::<u32>().ok()?.max(1);
    needs.cpus = cpus.split('-').next()?.parse::<u32>().ok()?.div_ceil(needs.nodes);
    let memory = all.split(',').find_map(|it| mebibytes(it.strip_prefix("mem=")?));
    let memory = memory.filter(|_| mebibytes(least_memory) != Some(0)).unwrap_or(0);
    needs.memory = memory.div_ceil(needs.nodes.into());
    needs.gres.extend(gres(per_node, 1).chain(gres(per_task, 1)).chain(gres(per_job, needs.nodes)));
    needs.constraint = filled(constraint).map(str::to_owned);
    needs.is_exclusive = match sharing {
        Sharing::OverSubscribe => shares == "NO",
        Sharing::Exclusive => ["NODE", "TOPO"].contains(&shares),
    };
    needs.time = time.parse().ok();
    // Slurm also takes a NodeSet or a file here.
    let names = |list| filled(list).and_then(|it| hostlist::expand(it).ok()).unwrap_or_default();
    (needs.required, needs.excluded) = (names(required), names(excluded));
    let mut job = WaitingJob::new(id.parse().ok()?, since, needs);
    job.copies = tasks_at_once(tasks);
    Some(job)
}

fn filled(cell: &str) -> Option<&str> {
    Some(cell).filter(|it| !["", "(null)", "N/A"].contains(it))
}

fn mebibytes(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(['M', 'G', 'T', 'P']);
    let power = ["M", "G", "T", "P"].iter().position(|unit| text.ends_with(unit)).unwrap_or(0);
    Some((digits.parse::<f64>().ok()? * f64::from(1_u32 << (10 * power))) as u64)
}

/// From `gres/gpu:a100=4` or `gres:gpu:a100:4`, each node's part as `gpu:a100:2`.
fn gres(list: &str, nodes: u32) -> impl Iterator<Item = String> {
    list.split(',').filter_map(move |item| {
        let item = item.strip_prefix("gres")?.strip_prefix([':', '/'])?.replace('=', ":");
        let counted =
            item.rsplit_once(':').and_then(|(kind, it)| Some((kind, it.parse::<u32>().ok()?)));
        Some(
            counted
                .map_or(item.clone(), |(kind, count)| format!("{kind}:{}", count.div_ceil(nodes))),
        )
    })
}

/// From `1-9:2,12%4`. Slurm cuts a long list short, and then the next pass sees the rest.
fn tasks_at_once(text: &str) -> u32 {
    let (ranges, most) = text.split_once('%').unwrap_or((text, ""));
    let count = |range: &str| {
        let (range, step) = range.split_once(':').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let span = last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?;
        span.checked_div(step.parse().ok()?)?.checked_add(1)
    };
    let all = ranges.split(',').filter_map(count).fold(0, u32::saturating_add);
    all.min(most.parse().unwrap_or(all)).max(1)
}

/// `Start|End|NodeList`. A job that never began is left out.
pub(crate) fn job_runs(text: &str) -> Result<Vec<JobRun>, &str> {
    let run = |line: &str| {
        let mut cells = line.splitn(3, '|');
        let (start, end, nodes) = (cells.next()?, cells.next()?, cells.next()?);
        let Some(start) = timestamp(start).filter(|_| !nodes.starts_with("None")) else {
            return Some(None);
        };
        Some(Some(JobRun::new(hostlist::expand(nodes).ok()?, start, timestamp(end))))
    };
    text.lines().map(|line| run(line).ok_or(line)).filter_map(Result::transpose).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(row: &str) -> Option<WaitingJob> {
        waiting_jobs(&row.replace('|', &END.to_string()), Sharing::OverSubscribe).unwrap().pop()
    }

    #[test]
    fn a_jobs_needs_are_those_of_each_node() {
        let row = "NO|7|9|100|(null)|1-9:2,12%4|2-4|9|1G|cpu=9,mem=9G,node=2|gres/nic=1|gres:gpu:a100:3|N/A|\
                   ib&big|1:30:00||n[1-2]|ReqNodeNotAvail, UnavailableNodes:n1|";
        let job = read(row).unwrap();
        let Needs { nodes, cpus, memory, gres, time, excluded, is_exclusive, .. } = job.needs;
        assert_eq!((job.id, job.copies, nodes, cpus, memory), (7, 4, 2, 5, 4608));
        assert_eq!(gres, ["nic:1", "gpu:a100:2"]);
        assert_eq!((time, excluded.len(), is_exclusive), ("90m".parse().ok(), 2, true));
    }

    #[test]
    fn only_jobs_that_lack_nodes_wait() {
        let row = |head, reason| {
            read(&format!("OK|7|{head}|N/A|1|1|0|mem=9G|N/A|N/A|N/A|(null)|UNLIMITED|||{reason}|"))
        };
        let job = row("9|100|(null)", "Resources").unwrap();
        assert_eq!((job.copies, job.needs.memory, job.needs.time), (1, 0, None));
        for (head, reason) in [
            ("0|100|(null)", "None"),
            ("9|N/A|(null)", "None"),
            ("9|100|course", "Resources"),
            ("9|100|(null)", "Dependency"),
            ("9|100|(null)", "QOSMaxJobsPerUserLimit"),
        ] {
            assert_eq!(row(head, reason), None, "{head} {reason}");
        }
        assert_eq!(row("9|100|(null)", "x\ny"), None);
        assert!(waiting_jobs("7 PENDING", Sharing::Exclusive).is_err());
    }

    #[test]
    fn a_job_that_never_began_has_no_run() {
        let runs = job_runs("5|Unknown|n[1-2]\nNone|9|None assigned\n9|9|None assigned\n").unwrap();
        assert_eq!(Vec::from_iter(runs.iter().map(|it| (it.nodes.len(), it.end))), [(2, None)]);
    }
}
