//! A batch job, steered and read through files in `/shared`.

use crate::script::quote;
use crate::{Host, wait_until};

const UNFINISHED_STATES: [&str; 4] = ["PENDING", "CONFIGURING", "RUNNING", "COMPLETING"];

/// A job in one cluster.
#[derive(Debug, Clone)]
pub struct Job {
    controller: Host,
    id: u32,
}

/// Job ids repeat across clusters, so a job's files are named after its controller too.
fn file_stem(controller: &Host) -> String {
    format!("/shared/job-{}", controller.name())
}

impl Job {
    #[track_caller]
    pub(crate) fn submit(controller: &Host, options: &str, script: &str) -> Self {
        let user = if options.contains("--reboot") { "root" } else { "alice" };
        let id = controller.user(user).ok(&format!(
            "sbatch --parsable --no-requeue --time=10 --chdir=/tmp --output={}-%j.out {options} \
             --wrap={}",
            file_stem(controller),
            quote(script),
        ));
        Self { controller: controller.clone(), id: id.parse().expect("sbatch prints a job id") }
    }

    #[track_caller]
    pub(crate) fn occupy(controller: &Host, options: &str) -> Self {
        let stem = format!("{}-$SLURM_JOB_ID", file_stem(controller));
        let script =
            format!("touch {stem}.started; until [ -e {stem}.release ]; do sleep 0.3; done");
        let job = Self::submit(controller, options, &script);
        job.wait_state("RUNNING");
        controller.wait_ok(&format!("test -e {}", job.file("started")));
        job
    }

    fn file(&self, extension: &str) -> String {
        format!("{}-{}.{extension}", file_stem(&self.controller), self.id)
    }

    /// Slurm's job id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Such as `PENDING`, `RUNNING`, `COMPLETED` or `NODE_FAIL`.
    #[track_caller]
    pub fn state(&self) -> String {
        self.controller.ok(&format!("squeue --noheader --states=all --format=%T -j {}", self.id))
    }

    /// Waits for a state, and fails at once if the job ends in another.
    #[track_caller]
    pub fn wait_state(&self, wanted: &str) {
        let job = format!("job {} on {}", self.id, self.controller.name());
        let mut state = String::new();
        wait_until(&format!("{job} to be {wanted}"), || {
            state = self.state();
            state == wanted || !UNFINISHED_STATES.contains(&state.as_str())
        });
        assert_eq!(state, wanted, "{}", self.controller.run(&format!("cat {}", self.file("out"))));
    }

    /// Lets a job from [`crate::Cluster::occupy`] end.
    #[track_caller]
    pub fn release(&self) -> &Self {
        self.controller.write(&self.file("release"), "");
        self
    }

    /// Waits until the job has completed normally, and returns what it printed.
    #[track_caller]
    pub fn completes(&self) -> String {
        self.wait_state("COMPLETED");
        self.controller.read(&self.file("out"))
    }
}
