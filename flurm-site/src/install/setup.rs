//! Writes Flurm's units, and starts them.

use std::path::{Path, PathBuf};

use flurm_core::Feature;
use flurm_core::config::{Config, Place};
use flurm_core::doctor::{self, Finding};
use flurm_core::ports::Systemd;
use flurm_systemd::{Installation, Layout, Manager, fitness, trust};

use super::first_state::{self, FirstState};
use super::target::Target;
use crate::config_dir::ConfigDir;
use crate::config_files::{ConfigFiles, Loaded};
use crate::error::{HostRefusal, LoadError, Result};
use crate::node::findings::Findings;
use crate::node::{agent_path, enrolled};
use crate::site::Site;
use crate::warning::Warning;

/// What a host is installed as.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A node that can move.
    Node {
        /// The feature that it rests in. By default, the one that its slurmd has now.
        home: Option<String>,
    },
    /// The same for a node that boots a fresh image each time. It stays so until it is uninstalled.
    DisklessNode {
        /// The feature that the nodes of the image rest in.
        home: Option<String>,
    },
    /// A host that only books nodes and watches them.
    Login,
    /// The one such host that also runs `flurm-reserve balance`. It stays so until it is uninstalled.
    BalancingLogin,
    /// Whatever it was installed as before, after an upgrade of Flurm.
    ///
    /// No move begins while a node has the units of another release, not even a return. So an
    /// unusable config or an unfit node is only a warning here.
    AsBefore,
}

/// What [`install`] has done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Installed {
    /// The files and directories that Flurm owns on the host.
    pub paths: Vec<PathBuf>,
    /// Where the node is and where it will now go, if it had lost its state away from its home.
    pub goes_home: Option<(Feature, Feature)>,
}

/// Enrols a host, or brings its units in line with a changed config. Jobs are left running.
///
/// A node needs `flurm-agent` in one of the usual directories, such as /usr/bin.
/// Returns `None` if the role is [`Role::AsBefore`], and Flurm was never installed.
pub fn install(
    config_dir: &ConfigDir,
    target: &Target,
    role: &Role,
    mut warn: impl FnMut(Warning),
) -> Result<Option<Installed>> {
    let (layout, is_upgrade) = (target.layout()?, *role == Role::AsBefore);
    let earlier = Installation::read(&layout)?;
    let was_node = earlier.as_ref().is_some_and(Installation::is_node);
    let (is_node, home) = match role {
        Role::Node { home } | Role::DisklessNode { home } => (true, home.as_deref()),
        Role::Login | Role::BalancingLogin => (false, None),
        Role::AsBefore if earlier.is_none() => return Ok(None),
        Role::AsBefore => (was_node, None),
    };
    let dir = config_dir.resolve(earlier.as_ref().map(Installation::config_dir));
    let dir = std::path::absolute(dir)
        .map_err(|cause| LoadError::Unreadable { path: dir.to_owned(), cause })?;
    let (config, files) = match load(target, &layout.path(&dir)) {
        Err(error) if is_upgrade => {
            warn(Warning::KeptConfigUsed(error));
            ConfigFiles::load_kept(&layout)
        }
        loaded => loaded,
    }?;
    let home = home.map(|home| config.find_place(home)).transpose()?;
    if was_node && !is_node {
        return Err(HostRefusal::AlreadyANode.into());
    }

    let manager = target.manager()?;
    let lock = enrolled::lock(&layout)?;
    let agent = is_node.then(|| agent_path::find(&layout)).transpose()?;
    let mut first = None;
    let mut goes_home = None;
    let mut units_for = match role {
        Role::BalancingLogin => flurm_systemd::Role::BalancingLogin,
        _ => flurm_systemd::Role::Login,
    };
    if let Some(agent) = &agent {
        let mut obstacles = obstacles(&layout, manager.as_ref(), &config, agent);
        if let Some(manager) = manager.as_ref().filter(|_| obstacles.is_empty() && !was_node) {
            obstacles = static_obstacles(manager, &config, home)?;
        }
        if !is_upgrade && !obstacles.is_empty() {
            return Err(HostRefusal::CannotMove(obstacles).into());
        }
        obstacles.into_iter().map(Warning::CannotMove).for_each(&mut warn);
        if matches!(role, Role::DisklessNode { .. }) && !layout.is_diskless() {
            become_diskless(&layout, target, home)?;
        }
        let FirstState { place, home, is_new } =
            first.insert(first_state::ensure(&layout, manager.as_ref(), &config, home)?);
        units_for = flurm_systemd::Role::NodeOf { agent, place: *place, home };
        let away = place.filter(|place| *is_new && home != place.feature);
        goes_home = away.map(|place| (place.feature.clone(), home.clone()));
    }
    files.keep(&layout)?;
    let installed = Installation::install(&layout, manager.as_ref(), (&config, &dir), units_for)?;
    drop(lock);

    // The first check marks the node as enrolled in Slurm. It may also reboot the node, which must
    // not happen inside a package manager's run. A diskless node begins it once it knows its place.
    let has_place = first.is_some_and(|it| it.place.is_some());
    if let Some(manager) = manager.filter(|_| has_place && !is_upgrade) {
        manager.run_check()?;
        let Findings { waiting, warnings } = Findings::last(&layout);
        let warnings = warnings.into_iter().map(Warning::FromCheck);
        warnings.chain(waiting.map(Warning::AgentWaits)).for_each(warn);
    }
    let paths = installed.files().map(Path::to_owned).chain([Layout::live().state_dir()]);
    Ok(Some(Installed { paths: paths.collect(), goes_home }))
}

fn load(target: &Target, dir: &Path) -> Loaded {
    match target {
        Target::ThisHost => ConfigFiles::load_trusted_in_time(dir),
        // An image is built wherever its builder likes, and nothing in it is run.
        Target::Image(_) => ConfigFiles::load_untrusted(dir),
    }
}

fn become_diskless(layout: &Layout, target: &Target, home: Option<Place<'_>>) -> Result {
    if enrolled::saved_state(layout)?.is_some_and(|state| !state.is_at_home()) {
        return Err(HostRefusal::ImageIsLent.into());
    }
    if home.is_none() && *target != Target::ThisHost {
        return Err(HostRefusal::HomeUnknown.into());
    }
    Ok(Installation::mark_diskless(layout)?)
}

/// What the clusters have against a static node.
fn static_obstacles(
    manager: &Manager,
    config: &Config,
    home: Option<Place<'_>>,
) -> Result<Vec<Finding>> {
    if !manager.slurmd_options()?.is_static {
        return Ok(Vec::new());
    }
    let (home, site) = (home.ok_or(HostRefusal::HomeUnknown)?, Site::new(config.clone()));
    Ok(doctor::examine_static_node(&site.observe(), &Manager::node_name(config)?, home))
}

fn obstacles(
    layout: &Layout,
    manager: Option<&Manager>,
    config: &Config,
    agent: &Path,
) -> Vec<Finding> {
    let mut obstacles = fitness::obstacles(layout, manager, config);
    let untrusted = manager.and_then(|_| trust::require(agent, &[]).err());
    obstacles.extend(untrusted.map(|error| Finding::of_port("units", &error)));
    obstacles
}
