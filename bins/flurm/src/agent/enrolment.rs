//! `install` and `uninstall`.

use std::path::{Path, PathBuf};

use flurm_core::agent::State;
use flurm_core::config::{Config, Place};
use flurm_core::doctor::Finding;
use flurm_core::ports::{Clock, Host, Slurm, Store, Systemd};
use flurm_core::slurm::{Change, ENROLLED_FEATURE};
use flurm_slurm::Scontrol;
use flurm_systemd::{Installation, Layout, LocalHost, Manager, Role, StateFile, fitness, trust};

use super::check::Findings;
use super::node::{self, Node};
use crate::clock::SystemClock;
use crate::config_files::{ConfigDir, ConfigFiles, DEFAULT_DIR};
use crate::exit::{Failure, Outcome, say, warn};

const PROGRAM_DIRS: [&str; 5] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/opt/flurm/bin"];

#[derive(Debug, clap::Args)]
pub(super) struct InstallArgs {
    /// The feature that the node rests in [default: the one that slurmd has now]
    #[arg(long, value_name = "FEATURE")]
    home: Option<String>,
    /// Write into the image under this directory, and start nothing
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// For a host that only books: watch the fleet, and run a munged or sackd for each cluster with its own key
    #[arg(long, conflicts_with = "home")]
    login: bool,
    /// After an upgrade: only renew what was installed before, if anything was
    #[arg(long, conflicts_with_all = ["home", "login"])]
    refresh: bool,
}

pub(super) fn install(config_dir: &ConfigDir, arguments: &InstallArgs) -> Outcome {
    let layout = layout(arguments.root.as_deref())?;
    let earlier = Installation::read(&layout)?;
    let login = match &earlier {
        None if arguments.refresh => return say("Flurm is not installed here."),
        Some(installed) if arguments.refresh => !installed.is_node(),
        _ => arguments.login,
    };
    let dir = config_dir.chosen().or_else(|| Some(earlier.as_ref()?.config_dir().to_owned()));
    let dir = std::path::absolute(dir.unwrap_or(DEFAULT_DIR.into())).map_err(Failure::usage)?;
    // An image is built wherever its builder likes, and nothing in it is run.
    let read = |dir: &Path| match arguments.root {
        None => node::read_config(dir),
        Some(_) => {
            ConfigFiles::read(dir).and_then(|it| Ok((it.parse()?, it))).map_err(|it| it.to_string())
        }
    };
    let (config, files) = match read(&layout.path(&dir)) {
        // No move begins while the units are those of another release, not even a return.
        Err(error) if arguments.refresh => {
            warn(format_args!("the last valid config stands in: {error}"));
            ConfigFiles::load_kept(&node::kept_config_dir(&layout)).map_err(|it| it.to_string())
        }
        read => read,
    }
    .map_err(Failure::usage)?;
    let home = arguments.home.as_deref().map(|home| config.find_place(home)).transpose()?;
    if login && earlier.is_some_and(|installed| installed.is_node()) {
        return Err(Failure::usage("this host is enrolled as a node: leave out --login"));
    }

    let manager = arguments.root.is_none().then(Manager::connect).transpose()?;
    let manager = manager.map(|manager| manager.knowing(&config));
    let lock = node::lock(&layout)?;
    let agent = (!login).then(|| agent_path(&layout)).transpose()?;
    if let Some(agent) = &agent {
        let mut obstacles = fitness::obstacles(&layout, manager.as_ref(), &config);
        let untrusted = manager.as_ref().and_then(|_| trust::require(agent, &[]).err());
        obstacles.extend(untrusted.map(|error| Finding::of_port("units", &error)));
        refuse_unfit(obstacles, arguments.refresh)?;
    }
    let role = match &agent {
        None => Role::Login,
        Some(agent) => {
            Role::Node { agent, place: enrol(&layout, manager.as_ref(), &config, home)? }
        }
    };
    node::keep_config(&layout, &files)?;
    let installed = Installation::install(&layout, manager.as_ref(), (&config, &dir), role)?;
    drop(lock);

    // A check may reboot the node, which must not happen inside a package manager's run.
    if let Some(manager) = manager.filter(|_| installed.is_node() && !arguments.refresh) {
        // It marks the node as enrolled in Slurm.
        manager.run_check()?;
        let findings = Findings::last(&layout);
        findings.warnings.iter().for_each(warn);
        findings.waiting.iter().for_each(|reason| warn(format_args!("the agent waits: {reason}")));
    }
    say("Flurm owns these paths:")?;
    let state_dir = Layout::live().state_dir();
    let mut owned = installed.files().chain([state_dir.as_path()]);
    owned.try_for_each(|path| say(format_args!("  {}", path.display())))
}

/// An upgrade goes on regardless: with the units of another release, not even a return begins.
fn refuse_unfit(obstacles: Vec<Finding>, is_upgrade: bool) -> Outcome {
    let lines: Vec<_> = obstacles.iter().map(|it| format!("{}: {}", it.problem, it.fix)).collect();
    if is_upgrade || lines.is_empty() {
        lines.iter().for_each(warn);
        return Ok(());
    }
    Err(Failure::failed(lines.join("\n  ")))
}

/// Gives the node a state unless it has one, and returns the place that it is at.
fn enrol<'c>(
    layout: &Layout,
    manager: Option<&Manager>,
    config: &'c Config,
    home: Option<Place<'c>>,
) -> Outcome<Place<'c>> {
    let (mut booted, mut configured) = (None, None);
    if let Some(manager) = manager {
        let name = node::host_name()?;
        configured = manager.configured_place(config)?;
        let entered = LocalHost::new(config, &name).facts()?.entered;
        booted = entered.and_then(|feature| config.place(feature.as_str()));
        booted = booted.or(config.place_of_target(&manager.default_target()?));
    }
    if let Some(state) = node::saved_state(layout)? {
        let stay = state.stay();
        if let Some(other) = home.filter(|home| home.feature != stay.home()) {
            return Err(Failure::failed(format!(
                "this node's home is {}, not {}: leave out --home; flurm-reserve --permanent moves a \
                 running node, and an image takes a new home after flurm-agent uninstall --root",
                stay.home(),
                other.feature
            )));
        }
        return booted.map_or_else(|| Ok(config.find_place(stay.place().as_str())?), Ok);
    }
    // Where a node is that has lost its state says nothing about its home: a check finds that out.
    let was_enrolled = Installation::read(layout)?.is_some_and(|installed| installed.is_node());
    if let Some(place) = booted.filter(|_| was_enrolled && home.is_none()) {
        return Ok(place);
    }
    let place = booted.or(configured).or(home).ok_or_else(|| {
        Failure::usage("cannot tell where this node belongs: name its feature with --home")
    })?;
    let home = home.unwrap_or(place).feature.clone();
    if home != *place.feature {
        if !was_enrolled {
            return Err(Failure::usage(format!(
                "slurmd has this node in {}, not in {home}: leave out --home, and then move it with \
                 flurm-reserve -p {home} --permanent if you want that",
                place.feature
            )));
        }
        say(format_args!("The node is in {}, and will now go home to {home}.", place.feature))?;
    }
    let state = State::enrol(home, place.feature.clone(), SystemClock.now());
    StateFile::new(layout).save(&state.encode())?;
    Ok(place)
}

pub(super) fn uninstall(config_dir: &ConfigDir, root: Option<PathBuf>) -> Outcome {
    let layout = layout(root.as_deref())?;
    let Some(installed) = Installation::read(&layout)? else {
        return say("Flurm is not installed here.");
    };
    let manager = root.is_none().then(Manager::connect).transpose()?;
    let _lock = node::lock(&layout)?;
    match &manager {
        Some(manager) if installed.is_node() => withdraw(&Node::open(config_dir)?, manager)?,
        _ if node::saved_state(&layout)?.is_some_and(|state| !state.is_at_home()) => {
            return Err(Failure::failed("the node of this image is lent: let it come home first"));
        }
        _ => {}
    }
    installed.uninstall(&layout, manager.as_ref())?;
    say("Flurm's units and state are removed.")
}

/// Takes the node off Slurm's list of those that can move, unless anything still needs the agent.
fn withdraw(node: &Node, manager: &Manager) -> Outcome {
    let ((state, place), name) = (node.whereabouts()?, &node.name);
    let (feature, cluster) = (place.feature, place.cluster);
    let refuse = |why: String| Err(Failure::failed(why));
    if !state.is_at_home() {
        return refuse(format!(
            "{name} is lent or on its way, at {feature} in {}: run flurm-reserve return -w {name} --wait first",
            cluster.id
        ));
    }
    if manager.configured_place(&node.config)?.is_some_and(|site| site.feature != feature) {
        return refuse(format!(
            "{name} has moved to {feature} for good, and its slurmd would go back: put \
             Feature={feature} and --conf-server {} in SLURMD_OPTIONS first",
            cluster.server_list()
        ));
    }
    let slurm = Scontrol::new();
    let (record, reservations) = match slurm.node(cluster, name) {
        Ok(record) => (record, slurm.reservations(cluster)?),
        // The cluster may be gone for good.
        Err(error) => {
            warn(format_args!("{name} keeps the feature '{ENROLLED_FEATURE}' in Slurm: {error}"));
            return Ok(());
        }
    };
    if let Some(next) = state.pending_move(&node.config, name, &reservations, SystemClock.now()) {
        return refuse(format!(
            "{name} is booked for {}: run flurm-reserve cancel -w {name} first",
            next.to
        ));
    }
    for own in reservations.iter().filter(|it| it.is_made_by_agent() && it.nodes.contains(name)) {
        slurm.apply(cluster, &Change::DeleteReservation(own.name.clone()))?;
    }
    let Some(mut record) = record else { return Ok(()) };
    if record.our_drain().is_some() {
        slurm.apply(cluster, &Change::Resume(name.clone()))?;
    }
    record.features.retain(|feature| feature != ENROLLED_FEATURE);
    Ok(slurm.apply(cluster, &Change::SetFeatures(name.clone(), record.features))?)
}

fn layout(root: Option<&Path>) -> Outcome<Layout> {
    match root {
        None => Ok(Layout::live()),
        Some(root) if root.is_dir() => Ok(Layout::under(root)),
        Some(root) => Err(Failure::usage(format!("--root {} is not a directory", root.display()))),
    }
}

/// Where the units will find the agent. slurmd cannot start without it, so that must last.
pub(crate) fn agent_path(layout: &Layout) -> Outcome<PathBuf> {
    let own = std::env::current_exe().ok().filter(|_| *layout == Layout::live());
    let is_the_agent = |path: &PathBuf| match &own {
        Some(own) => path.canonicalize().is_ok_and(|real| real == *own),
        None => layout.path(path).symlink_metadata().is_ok(),
    };
    let mut places = PROGRAM_DIRS.iter().map(|dir| Path::new(dir).join("flurm-agent"));
    places.find(is_the_agent).ok_or_else(|| {
        Failure::usage(format!(
            "every boot needs flurm-agent: put it, or a link to it, in one of {} on the node's own \
             disk, and run that one",
            PROGRAM_DIRS.join(", ")
        ))
    })
}
