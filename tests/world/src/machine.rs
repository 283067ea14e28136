//! The node: what is on its disk, and what lasts only for one boot.

use std::rc::Rc;

use flurm_core::{Feature, Timestamp};

use crate::Section;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Daemon {
    pub section: Section,
    pub feature: Feature,
    pub port: u16,
    /// When it began, unless it has stopped.
    pub since: Option<Timestamp>,
    /// It registers once by itself.
    pub registered: bool,
}

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Boot {
    pub entered: Option<Feature>,
    /// Whether the agent has seen the proof that the entered place asks for.
    pub verified: bool,
    /// `None` while slurmd is barred.
    pub slurmd: Option<Daemon>,
    /// The cluster and start of the job whose processes run.
    pub job: Option<(Section, Timestamp)>,
    pub alarm: Option<Timestamp>,
    /// Whether a check is to start as soon as none runs.
    pub woken: bool,
    pub rebooting: bool,
}

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Machine {
    pub default_target: String,
    pub state: Option<Rc<[u8]>>,
    pub is_diskless: bool,
    pub forced: bool,
    pub disk_full_until: Option<Timestamp>,
    /// The places whose `verify` command fails.
    pub unfit_for: Vec<&'static str>,
    /// Whether a job has run in `online` since its `before_leave` command last did.
    pub has_borrowers_data: bool,
    pub off_until: Option<Timestamp>,
    pub boot_count: u32,
    pub boot: Boot,
}

impl Machine {
    pub fn running_slurmd(&self) -> Option<&Daemon> {
        self.boot.slurmd.as_ref().filter(|daemon| daemon.since.is_some())
    }

    pub fn serves(&self, section: Section) -> bool {
        self.running_slurmd().is_some_and(|daemon| daemon.section == section)
    }

    pub fn power_off(&mut self, until: Timestamp) {
        (self.boot, self.off_until) = (Boot::default(), Some(until));
        if self.is_diskless {
            (self.default_target, self.state, self.forced) = Default::default();
        }
    }

    pub fn power_on(&mut self, entered: Option<Feature>) {
        self.boot = Boot { entered, woken: true, ..Boot::default() };
        self.off_until = None;
        self.boot_count += 1;
    }
}
