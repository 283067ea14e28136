//! The node's service manager.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flurm_core::config::{Config, Place, RebootKind};
use flurm_core::ports::{Announcement, PortError, PortResult, Slurmd, SlurmdOptions, Systemd};
use flurm_core::{NodeName, Span, Timestamp};

use crate::bus::{Bus, Mode};
use crate::layout::{DEFAULT_TARGET_LINK, target_of};
use crate::{Layout, clock, files, inhibitors, reboot, slurmd, units};

/// This host's systemd, over D-Bus. Reading needs no root.
#[derive(Clone, Debug)]
pub struct Manager {
    pub(crate) bus: Bus,
}

impl Manager {
    /// Connects to the system bus.
    pub fn connect() -> PortResult<Self> {
        Ok(Self { bus: Bus::connect()? })
    }

    /// Whether a unit is active, or on its way there.
    pub fn is_active(&self, unit: &str) -> PortResult<bool> {
        self.bus.unit(unit)?.is_up()
    }

    /// When the timer starts the next check, or `None` if it is stopped.
    pub fn next_check(&self) -> PortResult<Option<Timestamp>> {
        let timer = self.bus.unit(units::CHECK_TIMER)?;
        if !timer.is_up()? {
            return Ok(None);
        }
        let next: u64 = timer.get("Timer", "NextElapseUSecMonotonic")?;
        // While its check runs, the timer has no next run.
        let left = Duration::from_micros(if next == u64::MAX { 0 } else { next });
        Ok(Some(Timestamp::from(SystemTime::now() + left.saturating_sub(clock::monotonic()))))
    }

    /// Has systemd start a check, and does not wait for it.
    pub fn start_check(&self) -> PortResult<()> {
        self.bus.start(units::CHECK, Mode::Replace).map(drop)
    }

    /// Has systemd start a check after any that runs now, which may have looked too early.
    pub fn check_again(&self) -> PortResult<()> {
        self.bus.start(units::ALARM_SERVICE, Mode::Replace).map(drop)
    }

    /// Has systemd run a check, or finish the one that runs.
    pub fn run_check(&self) -> PortResult<()> {
        self.bus.start(units::CHECK, Mode::Replace)?.wait()
    }

    /// The place that the site's own slurmd settings name.
    pub fn configured_place<'c>(&self, config: &'c Config) -> PortResult<Option<Place<'c>>> {
        Ok(slurmd::site_options(&self.bus)?.features().find_map(|feature| config.place(feature)))
    }

    /// This node's name in Slurm: the one that its slurmd takes.
    pub fn node_name(config: &Config) -> PortResult<NodeName> {
        slurmd::node_name(config, Bus::connect)
    }

    /// Learns where the running slurmd keeps its TLS certificate, which must not leave its cluster.
    pub fn watch_slurmd(&self) -> PortResult<()> {
        slurmd::note_spool_dir()
    }

    /// Gives the next start of slurmd what the site has changed in `SLURMD_OPTIONS`.
    pub fn refresh_slurmd_options(&self, config: &Config) -> PortResult<()> {
        slurmd::refresh_gate(&self.bus, config)
    }

    /// Whether the last check that systemd ran has failed.
    pub fn has_check_failed(&self) -> PortResult<bool> {
        Ok(self.bus.unit(units::CHECK)?.get::<String>("Unit", "ActiveState")? == "failed")
    }

    pub(crate) fn open_gate(&self, place: Place<'_>) -> PortResult<()> {
        slurmd::open_gate(&self.bus, place)
    }

    /// The first of the units that `target` cannot start without that is not there.
    fn missing_requirement(&self, target: &str) -> PortResult<Option<String>> {
        let (mut open, mut seen) = (vec![target.to_owned()], BTreeSet::new());
        let mut reloaded = false;
        while let Some(name) = open.pop() {
            let unit = self.bus.unit(&name)?;
            // The next boot reads the files, and not what systemd remembers of them.
            if !reloaded && unit.get("Unit", "NeedDaemonReload")? {
                self.bus.reload()?;
                (open, seen, reloaded) = (vec![target.to_owned()], BTreeSet::new(), true);
                continue;
            }
            if unit.get::<String>("Unit", "LoadState")? != "loaded" {
                return Ok(Some(name));
            }
            for relation in ["Requires", "Requisite", "BindsTo"] {
                let required: Vec<String> = unit.get("Unit", relation)?;
                open.extend(required.into_iter().filter(|name| seen.insert(name.clone())));
            }
        }
        Ok(None)
    }

    fn is_stopping(&self) -> bool {
        // If the bus does not answer, the shutdown has stopped it.
        self.bus.unit("shutdown.target").and_then(|unit| unit.has_job()).unwrap_or(true)
    }
}

impl Systemd for Manager {
    fn default_target(&self) -> PortResult<String> {
        // Asking systemd has it read every unit directory, which would double an idle check.
        let layout = Layout::live();
        match target_of(&layout.own_target_link()).or_else(|| layout.default_target()) {
            Some((name, _)) => Ok(name),
            None => self.bus.call("read the default target", "GetDefaultTarget", &()),
        }
    }

    fn set_default_target(&self, target: &str) -> PortResult<()> {
        let (layout, unit) = (Layout::live(), self.bus.unit(target)?);
        let file: String = unit.get("Unit", "FragmentPath")?;
        if file.is_empty() {
            return Err(PortError::Refused(format!(
                "cannot make {target} the default target: there is no such unit"
            )));
        }
        // Having systemd make the link would have it read every unit directory twice.
        match layout.is_diskless() {
            true => files::link(&layout.own_target_link(), file.as_ref()),
            false => files::link(Path::new(DEFAULT_TARGET_LINK), file.as_ref()),
        }
    }

    fn check_bootable(&self, target: &str) -> PortResult<()> {
        match self.missing_requirement(target)? {
            None => Ok(()),
            Some(unit) if unit == target && unit.starts_with("flurm-") => Err(PortError::Refused(
                format!("this node has no {target}: run flurm-agent install again"),
            )),
            Some(unit) => Err(PortError::Refused(format!(
                "{target} could not boot: {unit} is missing, masked or invalid; see systemctl status {unit}"
            ))),
        }
    }

    fn isolate(&self, target: &str) -> PortResult<()> {
        inhibitors::check(&self.bus)?;
        // After a change of the default target, systemd refuses to load the new one until a reload.
        self.bus.reload()?;
        self.bus.start(target, Mode::Isolate)?.wait()?;
        if self.is_active(target)? {
            return Ok(());
        }
        Err(PortError::MaybeApplied(format!("{target} was not reached: see journalctl -b")))
    }

    fn check_may_reboot(&self) -> PortResult<()> {
        inhibitors::check(&self.bus)
    }

    fn reboot(&self, kind: RebootKind) -> PortResult<()> {
        reboot::begin(&self.bus, kind)
    }

    fn slurmd(&self) -> PortResult<Slurmd> {
        slurmd::state(&self.bus)
    }

    fn slurmd_options(&self) -> PortResult<SlurmdOptions> {
        let (site, mut options) = (slurmd::site_options(&self.bus)?, SlurmdOptions::default());
        (options.is_static, options.gres, options.port) =
            (site.is_static(), site.gres(), site.port());
        Ok(options)
    }

    fn soft_reboots(&self) -> PortResult<u32> {
        Ok(self.bus.soft_reboots()?.unwrap_or(0))
    }

    fn start_slurmd(&self, place: Place<'_>, announcement: &Announcement) -> PortResult<()> {
        slurmd::announce(announcement)?;
        self.open_gate(place)?;
        slurmd::start(&self.bus)
    }

    fn bar_slurmd(&self) -> PortResult<()> {
        slurmd::bar(&self.bus)
    }

    fn set_alarm(&self, after: Span) -> PortResult<()> {
        let set = self.bus.active_units(units::ANY_ALARM).and_then(|earlier| {
            let alarm = units::alarm(
                (clock::monotonic() + after.into()).saturating_sub(self.bus.started()?),
            );
            self.bus.restart(&alarm)?;
            let mut others = earlier.iter().filter(|other| **other != alarm);
            others.try_for_each(|other| self.bus.stop(other).map(drop))
        });
        // During a shutdown no alarm is needed: the next boot begins with a check.
        set.or_else(|error| if self.is_stopping() { Ok(()) } else { Err(error) })
    }
}
