//! Finds the processes of jobs without asking Slurm.

use std::fs;
use std::path::Path;

use flurm_core::ports::PortResult;

use crate::files::cannot;

/// The process that keeps a job's extern step alive. Only the controller ends it, so it is no
/// sign that a job still runs.
const EXTERN_PLACEHOLDER: &str = "sleep\u{0}100000000\u{0}";

/// Whether any process of a job runs. A slurmstepd does not count: it outlives its job for as long
/// as it cannot reach the controller.
pub(crate) fn any_of_a_job() -> PortResult<bool> {
    let proc = Path::new("/proc");
    let entries = fs::read_dir(proc).map_err(cannot("read", proc))?;
    let processes = entries.filter_map(|entry| Process::read(&entry.ok()?.path()));
    let (steps, others): (Vec<_>, Vec<_>) = processes.partition(|it| it.is_step);
    let is_a_jobs =
        |it: &Process| it.in_step_cgroup || steps.iter().any(|step| step.id == it.parent);
    Ok(others.iter().any(is_a_jobs))
}

#[derive(Debug, PartialEq, Eq)]
struct Process {
    id: u32,
    parent: u32,
    is_step: bool,
    /// Holds also for what has left its parent, or came in through ssh.
    in_step_cgroup: bool,
}

impl Process {
    fn read(directory: &Path) -> Option<Self> {
        let text = |name| {
            fs::read(directory.join(name)).map(|it| String::from_utf8_lossy(&it).into_owned())
        };
        let process = Self::parse(&text("stat").ok()?, &text("cgroup").unwrap_or_default())?;
        (!text("cmdline").is_ok_and(|line| line.ends_with(EXTERN_PLACEHOLDER))).then_some(process)
    }

    /// `stat` reads `id (name) state parent ...`. A zombie is no process.
    fn parse(stat: &str, cgroups: &str) -> Option<Self> {
        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some(Self {
            id: id.parse().ok()?,
            parent: fields.next()?.parse().ok()?,
            is_step: name == "slurmstepd",
            in_step_cgroup: cgroups.lines().any(|it| it.contains("slurm") && it.contains("/step_")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_known_by_its_cgroup_whatever_its_name() {
        let is_a_jobs =
            |cgroups| Process::parse("7 (a) Z 9 (b) S 1 7", cgroups).unwrap().in_step_cgroup;
        assert!(is_a_jobs("0::/system.slice/slurmstepd.scope/job_4/step_extern/user/task_special"));
        assert!(is_a_jobs("3:cpu:/\n2:freezer:/slurm/uid_5/job_4/step_batch"));
        assert!(!is_a_jobs("0::/system.slice/slurmd.service"));
        assert_eq!(Process::parse("7 (gone) Z 1 7", ""), None);
    }
}
