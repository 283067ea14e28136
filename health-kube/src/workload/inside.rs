//! What is asked of Slurm's own programs, in slurmctld's container.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::bundle::{Files, REVISION_FILE, texts};
use super::config::CONFIG_DIR;
use super::objects::Objects;
use super::pods::{CONTAINER, PROBE_DIR};
use super::problem::Problem;
use super::slurmctld::{Slurmctld, complaint};

const DEADLINE: Duration = Duration::from_secs(45);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const CANDIDATE_DIR: &str = "/run/slurm-candidate";
/// The first release whose reconfigure is a whole new start, and so takes any change.
const FULL_RECONFIGURE: (u32, u32) = (23, 11);

pub enum Parsed {
    Fine { can_reconfigure: bool },
    Fatal(String),
}

pub enum Told {
    /// The kubelet has not delivered the files, or slurmctld is busy.
    NotYet,
    Yes,
    Refused,
}

pub struct Inside<'a> {
    pub objects: &'a Objects<'a>,
    pub pod: &'a Slurmctld,
}

impl Inside<'_> {
    /// Has Slurm's parser read these files, out of slurmctld's sight.
    pub async fn parse(&self, files: &Files) -> Result<Parsed, Problem> {
        let mut script = format!("rm -rf {CANDIDATE_DIR}; mkdir {CANDIDATE_DIR} || exit\n");
        for (name, text) in texts(files) {
            let path = self.quote(&format!("{CANDIDATE_DIR}/{name}"))?;
            let text = self.quote(&with_includes_moved(&text))?;
            script += &format!("printf %s {text} >{path} || exit\n");
        }
        script += &format!(
            "export SLURM_CONF={CANDIDATE_DIR}/slurm.conf
             timeout 30 scontrol show hostnames a 2>&1 >/dev/null
             rm -r {CANDIDATE_DIR}
             SLURM_CONF={PROBE_DIR}/slurm.conf scontrol --version"
        );
        let output = self.run(&script).await?.replace(CANDIDATE_DIR, CONFIG_DIR);
        Ok(match complaint(&output).filter(|_| output.contains("fatal: ")) {
            Some(words) => Parsed::Fatal(words),
            None => Parsed::Fine { can_reconfigure: release(&output) >= Some(FULL_RECONFIGURE) },
        })
    }

    /// A reply that times out still counts: slurmctld saves its state before it replies.
    pub async fn reconfigure(&self, revision: &str) -> Result<Told, Problem> {
        let script = format!(
            r#"export SLURM_CONF={PROBE_DIR}/slurm.conf
            if [ "$(cat {CONFIG_DIR}/{REVISION_FILE})" = {revision} ] && scontrol ping >/dev/null; then
                scontrol reconfigure 2>&1 && echo told || echo refused
            fi"#
        );
        let output = self.run(&script).await?;
        Ok(match output.lines().last() {
            None => Told::NotYet,
            Some(last) if last == "told" || output.contains("timed out") => Told::Yes,
            Some(_) => Told::Refused,
        })
    }

    /// Twice, since some settings are fatal only once slurmctld's threads have started.
    pub async fn answers(&self) -> Result<bool, Problem> {
        let script = format!(
            "export SLURM_CONF={PROBE_DIR}/slurm.conf
             sinfo --local >/dev/null && sleep 3 && sinfo --local >/dev/null && echo yes"
        );
        Ok(self.run(&script).await?.trim() == "yes")
    }

    /// Over standard input, since a config does not fit in a command line.
    async fn run(&self, script: &str) -> Result<String, Problem> {
        const END: &str = "end of script\n";
        self.objects.check_leadership()?;
        let pods = self.objects.context.within::<Pod>(self.objects.namespace);
        let params = AttachParams::default().container(CONTAINER).stdin(true).stderr(false);
        let exchange = async {
            let mut process = pods.exec(&self.pod.name, ["sh"], &params).await?;
            let (mut input, output) = process.stdin().zip(process.stdout()).ok_or("no streams")?;
            // In braces, so that nothing runs unless all has arrived.
            let script = format!("{{\n{script}\nprintf '{END}'; exit\n}} </dev/null\n");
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

    fn quote(&self, text: &str) -> Result<String, Problem> {
        let text = text.replace('\0', "");
        shlex::try_quote(&text).map(String::from).map_err(|error| self.unreachable(error))
    }

    fn unreachable(&self, why: impl ToString) -> Problem {
        Problem::CannotExec { pod: self.pod.name.clone(), why: why.to_string() }
    }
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
