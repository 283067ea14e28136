//! The node, apart from its service manager.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use flurm_core::agent::Stay;
use flurm_core::config::{CommandLine, Config, Place};
use flurm_core::ports::{Host, HostFacts, PortError, PortResult};
use flurm_core::{NodeName, Span};

use crate::files::{self, cannot};
use crate::{Installation, Layout, Switch, command, processes, profile, site_command};

/// The machine that this process runs on. Its journal is standard output.
#[derive(Clone, Debug)]
pub struct LocalHost<'a> {
    layout: Layout,
    config: &'a Config,
    node: &'a NodeName,
}

impl<'a> LocalHost<'a> {
    /// This machine, which Slurm knows as `node`.
    pub fn new(config: &'a Config, node: &'a NodeName) -> Self {
        Self { layout: Layout::live(), config, node }
    }

    /// Applies the profile of the place whose target is starting, on the terms of `stay`.
    pub fn enter(&self, place: Place<'_>, stay: Option<&Stay>) -> PortResult<()> {
        let outcome = self.apply_profile(place, stay);
        Switch::Forced.set(&self.layout, false)?;
        // The place is noted even after a failure, so that the agent finds and reports that.
        files::write_atomically(&self.place_file(), place.feature.as_str().as_bytes())?;
        outcome
    }

    /// Applies a profile again, which mends what has failed, drifted or been edited since.
    ///
    /// A failure is kept for [`Host::verify_profile`] until a later call succeeds.
    pub fn apply_profile(&self, place: Place<'_>, stay: Option<&Stay>) -> PortResult<()> {
        let outcome = profile::apply(&self.layout, self.node, place, stay);
        let outcome = outcome.and(profile::start_keeper(&self.layout, place.profile));
        match &outcome {
            Ok(()) => files::remove(&self.error_file()),
            Err(error) => files::write_atomically(&self.error_file(), error.to_string().as_bytes()),
        }?;
        outcome
    }

    /// Puts back the firewall of the profile as it was last applied. Returns whether there is one.
    pub fn keep_firewall() -> PortResult<bool> {
        profile::keep_firewall(&Layout::live())
    }

    /// One line for each edit that was made to a replaced file, for as long as its copy is there.
    pub fn kept_edits(&self) -> PortResult<Vec<String>> {
        profile::kept_edits(&self.layout)
    }

    fn place_file(&self) -> PathBuf {
        self.layout.run_dir().join("place")
    }

    fn error_file(&self) -> PathBuf {
        self.layout.run_dir().join("profile-error")
    }
}

impl Host for LocalHost<'_> {
    fn facts(&self) -> PortResult<HostFacts> {
        let boot_id = Path::new("/proc/sys/kernel/random/boot_id");
        let mut facts = HostFacts::default();
        facts.boot_id = fs::read_to_string(boot_id).map_err(cannot("read", boot_id))?.trim().into();
        facts.entered = files::read_text(&self.place_file())?.and_then(|name| name.parse().ok());
        if self.layout.is_diskless() {
            facts.image_home = Installation::read(&self.layout)?.and_then(|it| it.home);
        }
        facts.paused = Switch::Paused.is_on(&self.layout);
        facts.forced = Switch::Forced.is_on(&self.layout);
        Ok(facts)
    }

    fn pause(&self) -> PortResult<()> {
        Switch::Paused.set(&self.layout, true)
    }

    fn has_job_processes(&self) -> PortResult<bool> {
        processes::any_of_a_job()
    }

    fn check_profile(&self, place: Place<'_>) -> PortResult<()> {
        profile::check(&self.layout, self.config, place)
    }

    fn verify_profile(&self, place: Place<'_>) -> PortResult<()> {
        match files::read_text(&self.error_file())? {
            Some(error) => Err(PortError::Refused(error)),
            None => profile::verify(place.profile),
        }
    }

    fn run(
        &self,
        line: &CommandLine,
        timeout: Span,
        variables: &[(&'static str, String)],
    ) -> PortResult<()> {
        command::run(&mut site_command::trusted(line, variables)?, timeout).map(drop)
    }

    fn check_health(&self, program: &Path) -> PortResult<()> {
        // Its owner is not checked, because slurmd runs it as root anyway. The limit is slurmd's too.
        let mut check = flurm_os::clean_command(program);
        command::run(check.env("SLURMD_NODENAME", self.node.as_str()), Span::from_secs(60))
            .map(drop)
    }

    fn record(&self, line: &str) {
        // A journal that cannot be written must not stop a move.
        let _ = writeln!(std::io::stdout(), "{line}");
    }
}
