//! States as real slurmctlds leave them.

use std::fs;
use std::path::Path;

use health_core::lease::{JobId, Loss, Term};

/// What real slurmctlds left after five quick `sbatch` and a kill -9. Only job 1 was saved.
pub const JOB_STATES: [&[u8]; 2] =
    [include_bytes!("job_state-22.05.8"), include_bytes!("job_state-24.11.5")];

pub fn write_state(dir: &Path, job_state: &[u8], jobs: u32) {
    fs::write(dir.join("clustername"), "lab").unwrap();
    fs::write(dir.join("job_state"), job_state).unwrap();
    for id in 1..=jobs {
        let job = dir.join(format!("hash.{}/job.{id}", id % 10));
        fs::create_dir_all(&job).unwrap();
        fs::write(job.join("script"), format!("job {id}\0")).unwrap();
        fs::write(job.join("environment"), [&1_u32.to_ne_bytes()[..], b"A=1\0"].concat()).unwrap();
    }
}

pub fn loss(term: Term, jobs: impl Iterator<Item = u32>) -> Vec<Loss> {
    vec![Loss { term, jobs: jobs.map(JobId).collect() }]
}
