//! The files that `flurm-agent install` writes. They use only directives that systemd 239 has.

mod keys;
mod mounts;
mod targets;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flurm_core::Feature;
use flurm_core::config::Config;
use flurm_core::ports::PortResult;
pub(crate) use mounts::overridden_mounts;
pub(crate) use targets::{cluster_target, of_place, wanted_units};

use crate::layout::{SLURMD_GATE, UNIT_DIR};
use crate::{Layout, files};

pub(crate) const CHECK: &str = "flurm-check.service";
pub(crate) const CHECK_TIMER: &str = "flurm-check.timer";
pub(crate) const BALANCE_TIMER: &str = "flurm-balance.timer";
pub(crate) const WAKE_SOCKET: &str = "flurm-wake.socket";
pub(crate) const ALARM_SERVICE: &str = "flurm-alarm.service";
pub(crate) const ANY_ALARM: &str = "flurm-alarm*@*.timer";
pub(crate) const FIREWALL_SERVICE: &str = "flurm-firewall.service";
pub(crate) const SHUTDOWN_SERVICE: &str = "flurm-shutdown.service";
pub(crate) const BOOT_SERVICE: &str = "flurm-boot.service";
/// Named to be read before the site's own drop-ins, whose conditions therefore stay.
const CONDITIONS_DROP_IN: &str = "/etc/systemd/system.control/slurmd.service.d/00-flurm.conf";
/// Named to be read after the site's own drop-ins, and kept apart from them: Puppet purges
/// /etc/systemd/system/slurmd.service.d of what it does not manage.
const SLURMD_DROP_IN: &str = "/etc/systemd/system.control/slurmd.service.d/zz-flurm.conf";
/// Marks a file as one that may be overwritten.
pub(crate) const HEADER: &str = "Written by flurm-agent install, which undoes any change to it.";

/// What a check may take besides the site's commands. Each call in it has a far shorter deadline.
const LONGEST_CHECK_SECONDS: u64 = 3600;
/// How often a login host looks at the fleet, at the least.
const LONGEST_WATCH_SECONDS: u32 = 60;

/// The timer that fires this long after systemd's start. A timer that counts from its own start
/// would begin again at each `daemon-reload`.
pub(crate) fn alarm(since_startup: Duration) -> String {
    format!("flurm-alarm-at@{}ms.timer", since_startup.as_millis())
}

/// Whether this is the file that bars slurmd, wherever a release has put it.
pub(crate) fn is_slurmd_drop_in(path: &Path) -> bool {
    path.ends_with("slurmd.service.d/zz-flurm.conf")
}

pub(crate) fn place_service(feature: &Feature) -> String {
    format!("flurm-place@{feature}.service")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Generated {
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Text(String),
    Program(String),
    /// A link to one of our units starts that unit at boot.
    Link(PathBuf),
}

impl Generated {
    pub(crate) fn is_in_place(&self, layout: &Layout) -> PortResult<bool> {
        let path = layout.path(&self.path);
        Ok(match &self.content {
            Content::Link(target) => path.read_link().is_ok_and(|it| it == *target),
            Content::Text(text) | Content::Program(text) => {
                files::read_text(&path)?.as_ref() == Some(text)
            }
        })
    }

    fn text(path: impl Into<PathBuf>, body: &str) -> Self {
        Self { path: path.into(), content: Content::Text(format!("# {HEADER}\n{body}")) }
    }

    fn unit(name: &str, body: &str) -> Self {
        Self::text(Path::new(UNIT_DIR).join(name), body)
    }

    fn enabling(name: &str, wanted_by: &str) -> Self {
        let path = Path::new(UNIT_DIR).join(format!("{wanted_by}.wants")).join(name);
        Self { path, content: Content::Link(Path::new(UNIT_DIR).join(name)) }
    }
}

macro_rules! template {
    ($name:literal) => {
        ($name, include_str!(concat!("../../units/", $name)))
    };
}

/// What a node's units depend on, besides the config.
#[derive(Clone, Copy)]
pub(crate) struct NodeTraits<'a> {
    pub(crate) agent: &'a Path,
    /// The target that the node booted into before it had Flurm.
    pub(crate) base: &'a str,
    pub(crate) is_diskless: bool,
    /// The files that are out of the way during a loan.
    pub(crate) slurm_confs: &'a BTreeSet<PathBuf>,
}

/// Everything for a node.
pub(crate) fn for_node(config: &Config, node: NodeTraits<'_>) -> Vec<Generated> {
    let NodeTraits { agent, base, is_diskless, slurm_confs } = node;
    let watch = |path: &PathBuf| format!("PathChanged={}", literal(&path.to_string_lossy()));
    let settings = config.agent();
    let values = [
        ("INTERVAL", settings.interval.secs().to_string()),
        ("SPREAD", format!("{}ms", u64::from(settings.interval.secs()) * 100)),
        ("WAKE_PORT", settings.wake_port.to_string()),
        ("LONGEST_CHECK", longest_check(config).to_string()),
        ("GATE", SLURMD_GATE.to_owned()),
        ("PATHS", Vec::from_iter(slurm_confs.iter().map(watch)).join("\n")),
        ("AGENT", program_word(agent)),
    ];
    let unit = |(name, template)| Generated::unit(name, &fill(template, &values));

    let mut files = key_daemons(config);
    files.extend(config.clusters().iter().map(|it| targets::of_cluster(config, it, base)));
    files.extend(config.places().flat_map(|place| of_place(config, place)));
    files.extend(mounts::generator(config));
    files.extend([
        unit(template!("flurm-place@.service")),
        unit(template!("flurm-check.service")),
        unit(template!("flurm-alarm.service")),
        unit(template!("flurm-alarm@.timer")),
        unit(template!("flurm-alarm-at@.timer")),
        unit(template!("flurm-firewall.service")),
        unit(template!("flurm-shutdown.service")),
        Generated::enabling(SHUTDOWN_SERVICE, "shutdown.target"),
        unit(template!("flurm-check.timer")),
        Generated::enabling(CHECK_TIMER, "timers.target"),
    ]);
    if settings.wake_port != 0 {
        files.extend([
            unit(template!("flurm-wake.service")),
            unit(template!("flurm-wake.socket")),
            Generated::enabling(WAKE_SOCKET, "sockets.target"),
        ]);
    }
    if is_diskless {
        files.extend([
            unit(template!("flurm-boot.service")),
            Generated::enabling(BOOT_SERVICE, "multi-user.target"),
        ]);
    }
    if !slurm_confs.is_empty() {
        let conditions = "[Unit]\n# Some packages want a slurm.conf, which is gone during a loan.\nConditionPathExists=\n";
        files.extend([
            unit(template!("flurm-slurm-conf.path")),
            Generated::enabling("flurm-slurm-conf.path", "paths.target"),
            Generated::text(CONDITIONS_DROP_IN, conditions),
        ]);
    }
    // Last, so that slurmd depends on nothing that an interrupted install has not written.
    files.push(Generated::text(SLURMD_DROP_IN, &fill(template!("slurmd.conf").1, &values)));
    files
}

/// Everything for a host that only books.
pub(crate) fn for_login(config: &Config, config_dir: &Path, balances: bool) -> Vec<Generated> {
    let values = [
        ("INTERVAL", config.agent().interval.secs().min(LONGEST_WATCH_SECONDS).to_string()),
        ("BALANCE_INTERVAL", config.balance().interval.secs().to_string()),
        ("CONFIG_DIR", program_word(config_dir).replace('$', "$$")),
    ];
    let unit = |(name, template)| Generated::unit(name, &fill(template, &values));
    let mut files = key_daemons(config);
    files.extend([
        unit(template!("flurm-watch.service")),
        unit(template!("flurm-watch.timer")),
        Generated::enabling("flurm-watch.timer", "timers.target"),
    ]);
    if balances {
        files.extend([
            unit(template!("flurm-balance.service")),
            unit(template!("flurm-balance.timer")),
            Generated::enabling(BALANCE_TIMER, "timers.target"),
        ]);
    }
    files
}

/// What any host needs to reach clusters whose keys differ.
fn key_daemons(config: &Config) -> Vec<Generated> {
    config.clusters().iter().flat_map(keys::daemon).collect()
}

fn longest_check(config: &Config) -> u64 {
    let commands = config.places().map(|place| {
        let profile = place.profile;
        let count = profile.before_leave.len() + profile.after_arrive.len() + profile.verify.len();
        count as u64 * u64::from(profile.timeout().secs())
    });
    LONGEST_CHECK_SECONDS + commands.sum::<u64>()
}

/// Replaces each `@NAME@` in order. List a user's text last, so that no `@NAME@` in it is replaced.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let replace =
        |text: String, (name, value): &(&str, String)| text.replace(&format!("@{name}@"), value);
    values.iter().fold(template.to_owned(), replace)
}

/// Keeps systemd from reading specifiers in a value.
fn literal(text: &str) -> String {
    text.replace('%', "%%")
}

/// A path as one word of a command line.
fn program_word(path: &Path) -> String {
    let text = literal(&path.to_string_lossy());
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
