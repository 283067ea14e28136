//! What is asked of Slurm's own programs and of the guard, in slurmctld's container.

use std::time::Duration;

use health_core::lease::GUARD_BINARY;
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::bundle::{Files, REVISION_FILE, texts};
use super::config::CONFIG_DIR;
use super::objects::Objects;
use super::pods::{CONTAINER, PROBE_DIR};
use super::problem::Problem;
use super::slurmctld::{Slurmctld, complaint};
use crate::scripts;

const DEADLINE: Duration = Duration::from_secs(45);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const CANDIDATE_DIR: &str = "/run/slurm-candidate";
/// The first release whose reconfigure is a whole new start, and so takes any change.
const FULL_RECONFIGURE: (u32, u32) = (23, 11);

pub enum Parsed {
    Fine { can_reconfigure: bool },
    Fatal(String),
}

pub enum Reconfigured {
    /// The kubelet has not delivered the files, or slurmctld is busy.
    NotYet,
    Yes,
    Refused,
}

pub struct InPod<'a> {
    pub objects: &'a Objects<'a>,
    pub pod: &'a Slurmctld,
}

impl InPod<'_> {
    /// Has Slurm's parser read these files, out of slurmctld's sight.
    pub async fn parse(&self, files: &Files) -> Result<Parsed, Problem> {
        let mut arguments = vec![probe_config(), CANDIDATE_DIR.to_owned()];
        for (name, text) in texts(files) {
            arguments.extend([name, with_includes_moved(&text).replace('\0', "")]);
        }
        let output =
            self.run(scripts::PARSE_CONFIG, &arguments).await?.replace(CANDIDATE_DIR, CONFIG_DIR);
        Ok(match complaint(&output).filter(|_| output.contains("fatal: ")) {
            Some(words) => Parsed::Fatal(words),
            None => Parsed::Fine { can_reconfigure: release(&output) >= Some(FULL_RECONFIGURE) },
        })
    }

    /// A reply that times out still counts: slurmctld saves its state before it replies.
    pub async fn reconfigure(&self, revision: &str) -> Result<Reconfigured, Problem> {
        let arguments =
            [probe_config(), format!("{CONFIG_DIR}/{REVISION_FILE}"), revision.to_owned()];
        let output = self.run(scripts::RECONFIGURE, &arguments).await?;
        Ok(match output.lines().last() {
            None => Reconfigured::NotYet,
            Some(last) if last == "told" || output.contains("timed out") => Reconfigured::Yes,
            Some(_) => Reconfigured::Refused,
        })
    }

    pub async fn answers(&self) -> Result<bool, Problem> {
        Ok(self.run(scripts::ANSWERS, &[probe_config()]).await?.trim() == "yes")
    }

    /// The names of the snapshots, oldest first. A guard that is too old to take any lists none.
    pub async fn snapshots(&self) -> Result<Vec<String>, Problem> {
        #[derive(Deserialize)]
        struct Snapshot {
            name: String,
        }
        let output = self.run(scripts::LIST_SNAPSHOTS, &[GUARD_BINARY.to_owned()]).await?;
        let snapshots: Vec<Snapshot> = serde_json::from_str(&output).unwrap_or_default();
        Ok(snapshots.into_iter().map(|snapshot| snapshot.name).collect())
    }

    /// Over standard input, since a config does not fit in a command line.
    async fn run(&self, script: &str, arguments: &[String]) -> Result<String, Problem> {
        const END: &str = "end of script\n";
        self.objects.check_leadership()?;
        let arguments = shlex::try_join(arguments.iter().map(String::as_str));
        let arguments = arguments.map_err(|error| self.unreachable(error))?;
        let pods = self.objects.context.within::<Pod>(self.objects.namespace);
        let params = AttachParams::default().container(CONTAINER).stdin(true).stderr(false);
        let exchange = async {
            let mut process = pods.exec(&self.pod.name, ["sh"], &params).await?;
            let (mut input, output) = process.stdin().zip(process.stdout()).ok_or("no streams")?;
            // In braces, so that nothing runs unless all has arrived.
            let script =
                format!("{{\nset -- {arguments}\n{script}\nprintf '{END}'; exit\n}} </dev/null\n");
            input.write_all(script.as_bytes()).await?;
            let mut bytes = Vec::new();
            output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
            let text = String::from_utf8_lossy(&bytes);
            let whole = text.strip_suffix(END).ok_or("the script did not run to its end")?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(whole.to_owned())
        };
        match tokio::time::timeout(DEADLINE, exchange).await {
            Ok(result) => result.map_err(|error| self.unreachable(error)),
            Err(_) => Err(self.unreachable(format!("no answer in {DEADLINE:?}"))),
        }
    }

    fn unreachable(&self, why: impl ToString) -> Problem {
        Problem::CannotExec { pod: self.pod.name.clone(), why: why.to_string() }
    }
}

fn probe_config() -> String {
    format!("{PROBE_DIR}/slurm.conf")
}

fn with_includes_moved(text: &str) -> String {
    let moved = |line: &str| match line.split_whitespace().next() {
        Some(word) if word.eq_ignore_ascii_case("include") => {
            line.replace(&format!("{CONFIG_DIR}/"), &format!("{CANDIDATE_DIR}/"))
        }
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(moved).collect()
}

/// From a last line such as `slurm 24.11.5`.
fn release(output: &str) -> Option<(u32, u32)> {
    let mut numbers = output.split_whitespace().last()?.split('.').map(str::parse);
    numbers.next()?.ok().zip(numbers.next()?.ok())
}
