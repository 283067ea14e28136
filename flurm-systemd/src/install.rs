//! Puts Flurm's units on a host, and takes them off again.

use std::fs;
use std::path::{Path, PathBuf};

use flurm_core::Feature;
use flurm_core::config::{Config, Place};
use flurm_core::ports::{PortError, PortResult, Slurmd, Systemd};
use flurm_os::Access;

use crate::bus::Mode;
use crate::files::{self, cannot};
use crate::installation::{Installation, SiteBoot};
use crate::layout::{DEFAULT_TARGET_LINK, UNIT_DIR};
use crate::units::{self, Content, Generated, NodeTraits};
use crate::{Layout, Manager, profile, slurm_conf};

const NODES_OWN: [&str; 3] = ["state.json", "slurmd.json", "paused"];
const USUAL_BASE: &str = "multi-user.target";

/// What a host is to Flurm.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Role<'a> {
    /// It books and watches nodes, with a munged or sackd for each cluster that has its own key.
    Login,
    /// The same, and it runs `flurm-reserve balance`. It goes on with that as a [`Role::Login`].
    BalancingLogin,
    /// It moves, and is at home.
    Node {
        /// The path of `flurm-agent` on the host.
        agent: &'a Path,
        /// Where it is.
        place: Place<'a>,
    },
    /// It moves, and may be away.
    NodeOf {
        /// The path of `flurm-agent` on the host.
        agent: &'a Path,
        /// Where it rests.
        home: &'a Feature,
        /// Where it is. None for a diskless node, until Slurm has told it.
        place: Option<Place<'a>>,
    },
}

impl Installation {
    /// Makes the host a diskless node from its next installation on.
    pub fn mark_diskless(layout: &Layout) -> PortResult<()> {
        // What a node with a disk has kept for itself must not get into an image.
        for name in NODES_OWN {
            let (kept, passing) = (layout.state_dir().join(name), layout.run_dir().join(name));
            if let Some(bytes) = files::read(&kept)?.filter(|_| *layout == Layout::live()) {
                files::write_atomically(&passing, &bytes)?;
            }
        }
        if let Some(installed) = Self::read(layout)? {
            installed.restore_default_target(layout)?;
        }
        files::write_atomically(&layout.diskless_mark(), b"")?;
        NODES_OWN.iter().try_for_each(|name| files::remove(&layout.state_dir().join(name)))
    }

    fn node_units(&self, layout: &Layout, config: &Config, agent: &Path) -> Vec<Generated> {
        let (is_diskless, slurm_confs) = (layout.is_diskless(), &self.slurm_confs);
        let traits = self.boot.iter().map(|boot| NodeTraits {
            agent,
            base: &boot.target,
            is_diskless,
            slurm_confs,
        });
        traits.flat_map(|node| units::for_node(config, node)).collect()
    }

    fn restore_default_target(&self, layout: &Layout) -> PortResult<()> {
        let default = layout.path(DEFAULT_TARGET_LINK);
        match &self.boot {
            Some(SiteBoot { link: Some(link), .. }) => files::link(&default, link),
            Some(SiteBoot { link: None, .. }) => files::remove(&default),
            None => Ok(()),
        }
    }

    /// The files of a node that installing again would write.
    pub fn outdated(
        &self,
        layout: &Layout,
        config: &Config,
        agent: &Path,
    ) -> PortResult<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for file in self.node_units(layout, config, agent) {
            paths.extend((!file.is_in_place(layout)?).then_some(file.path));
        }
        Ok(paths)
    }

    /// Writes the units, and with a `manager` starts them. Jobs and slurmd are left running.
    ///
    /// Doing it again changes only what the config has changed, and finishes an interrupted run.
    pub fn install(
        layout: &Layout,
        manager: Option<&Manager>,
        (config, config_dir): (&Config, &Path),
        role: Role<'_>,
    ) -> PortResult<Self> {
        let mut this = Self::read(layout)?.unwrap_or_default();
        this.config_dir = config_dir.to_owned();
        let (node, place) = match role {
            Role::Login | Role::BalancingLogin => (None, None),
            Role::Node { agent, place } => (Some((agent, place.feature)), Some(place)),
            Role::NodeOf { agent, home, place } => (Some((agent, home)), place),
        };
        let wanted = match node {
            None => {
                let did_before = this.files().any(|it| it.ends_with(units::BALANCE_TIMER));
                units::for_login(
                    config,
                    config_dir,
                    did_before || matches!(role, Role::BalancingLogin),
                )
            }
            Some((agent, home)) => {
                let boot =
                    this.boot.take().map_or_else(|| site_boot(layout, manager, config), Ok)?;
                (this.boot, this.home) = (Some(boot), Some(home.clone()));
                this.slurm_confs.extend(match layout.is_diskless() {
                    true => slurm_conf::expected(layout, config),
                    false => slurm_conf::present(layout, config),
                });
                this.node_units(layout, config, agent)
            }
        };
        let has_gate = this.files().any(|it| units::is_slurmd_drop_in(it) && files::exists(it));
        let changed = this.claim(layout, &wanted)?;

        let home = node.and_then(|(_, home)| config.place(home.as_str()));
        if let Some(manager) = manager.filter(|_| !has_gate) {
            let runs = || matches!(manager.slurmd(), Ok(Slurmd::Running { .. }));
            place.or(home.filter(|_| runs())).map(|it| manager.open_gate(it)).transpose()?;
        }
        changed.iter().try_for_each(|file| write(layout, file))?;
        if let Some(place) = place {
            choose_target(layout, manager, config, place)?;
        }
        this.remove_files(layout, manager, |path| wanted.iter().all(|file| file.path != path))?;
        this.save(layout)?;

        if let Some(manager) = manager {
            manager.bus.reload()?;
            start_units(manager, &wanted, &changed)?;
            if place.is_none() && home.is_some() {
                // This may be a step of the boot, which that unit could be waiting for.
                manager.bus.start(units::BOOT_SERVICE, Mode::Replace)?;
            }
            if let Some(place) = place {
                start_place(manager, config, place)?;
                // It may still run the agent of the release before.
                manager.bus.restart_if_running(units::FIREWALL_SERVICE)?;
            }
        }
        Ok(this)
    }

    /// Puts back the drop-in that bars slurmd if something has removed it, as `systemctl revert` does.
    pub fn restore_gate(
        &self,
        layout: &Layout,
        manager: &Manager,
        config: &Config,
        agent: impl FnOnce() -> PortResult<PathBuf>,
    ) -> PortResult<()> {
        let is_lost =
            |path: &Path| units::is_slurmd_drop_in(path) && !files::exists(&layout.path(path));
        let Some(lost) = self.files().find(|it| is_lost(it)) else { return Ok(()) };
        let wanted = self.node_units(layout, config, &agent()?);
        let mut drop_ins = wanted.into_iter().filter(|file| units::is_slurmd_drop_in(&file.path));
        drop_ins
            .try_for_each(|file| write(layout, &Generated { path: lost.to_owned(), ..file }))?;
        manager.bus.reload()
    }

    /// Gives the host back as it was. Jobs and slurmd are left running.
    pub fn uninstall(mut self, layout: &Layout, manager: Option<&Manager>) -> PortResult<()> {
        // slurmd's drop-in and the default target are put back first, so that the node can boot
        // even if the rest is interrupted.
        self.remove_files(layout, manager, units::is_slurmd_drop_in)?;
        self.restore_default_target(layout)?;
        if let Some(manager) =
            manager.filter(|it| it.is_active(units::FIREWALL_SERVICE) == Ok(true))
        {
            manager.bus.stop(units::FIREWALL_SERVICE)?.wait()?;
        }
        profile::revert(layout)?;
        self.remove_files(layout, manager, |_| true)?;
        manager.map_or(Ok(()), |manager| manager.bus.reload())?;
        [layout.run_dir(), layout.state_dir()]
            .iter()
            .try_for_each(|path| fs::remove_dir_all(path).map_err(cannot("remove", path)))
    }

    /// Records the paths as ours before any is written, and returns the files that have to be.
    fn claim<'a>(
        &mut self,
        layout: &Layout,
        wanted: &'a [Generated],
    ) -> PortResult<Vec<&'a Generated>> {
        let mut changed = Vec::new();
        for file in wanted {
            let real = layout.path(&file.path);
            let is_marked = matches!(file.content, Content::Link(_))
                || files::read_text(&real)?.is_some_and(|text| text.contains(units::HEADER));
            if files::exists(&real) && !is_marked && !self.files.contains(&file.path) {
                return Err(PortError::Refused(format!(
                    "{} is the site's, and Flurm needs that name: move it away",
                    real.display()
                )));
            }
            changed.extend((!file.is_in_place(layout)?).then_some(file));
            self.files.insert(file.path.clone());
            let is_missing = |path: &&Path| !files::exists(&layout.path(path));
            let missing = file.path.ancestors().skip(1).take_while(is_missing);
            self.directories.extend(missing.map(Path::to_owned));
        }
        self.save(layout)?;
        Ok(changed)
    }

    fn remove_files(
        &mut self,
        layout: &Layout,
        manager: Option<&Manager>,
        goes: impl Fn(&Path) -> bool,
    ) -> PortResult<()> {
        for path in self.files.iter().filter(|path| goes(path)) {
            if let Some((manager, unit)) = manager.zip(unit_name(path)) {
                for active in manager.bus.active_units(&unit.replace("@.", "@*."))? {
                    manager.bus.stop(&active)?.wait()?;
                }
            }
            files::remove(&layout.path(path))?;
        }
        self.files.retain(|path| !goes(path));
        for directory in self.directories.iter().rev() {
            // This fails, harmlessly, for a directory that is not empty.
            let _ = fs::remove_dir(layout.path(directory));
        }
        self.directories.retain(|directory| files::exists(&layout.path(directory)));
        Ok(())
    }
}

fn unit_name(path: &Path) -> Option<&str> {
    path.file_name().filter(|_| path.parent() == Some(Path::new(UNIT_DIR)))?.to_str()
}

fn site_boot(layout: &Layout, manager: Option<&Manager>, config: &Config) -> PortResult<SiteBoot> {
    let (target, link) = match (layout.default_target(), manager) {
        (Some((target, link)), _) => (target, Some(link)),
        (None, Some(manager)) => (manager.default_target()?, None),
        (None, None) => (USUAL_BASE.into(), None),
    };
    let is_a_clusters =
        config.clusters().iter().any(|it| units::cluster_target(config, it) == target);
    // Our targets build on this one, so it cannot be one of them.
    Ok(if target.starts_with("flurm-") {
        SiteBoot { target: USUAL_BASE.into(), link: None }
    } else if is_a_clusters || config.place_of_target(&target).is_some() {
        SiteBoot { target: USUAL_BASE.into(), link }
    } else {
        SiteBoot { target, link }
    })
}

fn write(layout: &Layout, file: &Generated) -> PortResult<()> {
    let path = layout.path(&file.path);
    match &file.content {
        Content::Text(text) => files::write_atomically(&path, text.as_bytes()),
        Content::Program(text) => {
            files::write(&path, text.as_bytes(), Access::PROGRAM).map_err(cannot("write", &path))
        }
        Content::Link(target) => files::link(&path, target),
    }
}

/// Makes the place's target the default, unless the default is some place's target already.
/// A move under way may have chosen that one.
fn choose_target(
    layout: &Layout,
    manager: Option<&Manager>,
    config: &Config,
    place: Place<'_>,
) -> PortResult<()> {
    let default = match manager {
        Some(manager) => Some(manager.default_target()?),
        None => layout.default_target().map(|(name, _)| name),
    };
    if default.is_some_and(|name| config.place_of_target(&name).is_some()) {
        return Ok(());
    }
    let target = config.target(place);
    let Some(manager) = manager else {
        // systemd goes by the link's last name, wherever the unit's file is.
        return files::link(&layout.path(DEFAULT_TARGET_LINK), &Path::new(UNIT_DIR).join(target));
    };
    manager.bus.reload()?;
    manager.check_bootable(&target)?;
    manager.set_default_target(&target)
}

fn start_units(manager: &Manager, wanted: &[Generated], changed: &[&Generated]) -> PortResult<()> {
    for file in wanted {
        let Content::Link(path) = &file.content else { continue };
        let Some(unit) = unit_name(path)
            .filter(|unit| ![units::SHUTDOWN_SERVICE, units::BOOT_SERVICE].contains(unit))
        else {
            continue;
        };
        if changed.iter().any(|file| file.path == *path) {
            // A socket does not start while its service runs.
            if unit == units::WAKE_SOCKET {
                manager.bus.stop(unit)?.wait()?;
                manager.bus.stop(&unit.replace(".socket", ".service"))?.wait()?;
            }
            manager.bus.restart(unit)?.wait()?;
        }
        manager.bus.start(unit, Mode::Replace)?.wait()?;
        if !manager.is_active(unit)? {
            return Err(PortError::Refused(format!(
                "{unit} did not start: see systemctl status {unit}, then install again"
            )));
        }
    }
    Ok(())
}

/// Starts the place's units one by one. Starting its target with all that it wants would also start
/// a check, which may begin a move, and any unit that an administrator has stopped.
fn start_place(manager: &Manager, config: &Config, place: Place<'_>) -> PortResult<()> {
    manager.bus.start(&units::place_service(place.feature), Mode::Alone)?.wait()?;
    for target in [units::cluster_target(config, place.cluster), config.target(place)] {
        manager.bus.start(&target, Mode::Alone)?.wait()?;
    }
    // As at boot, a unit that is only wanted may be missing.
    units::wanted_units(place).for_each(|unit| drop(manager.bus.start(&unit, Mode::Replace)));
    Ok(())
}
