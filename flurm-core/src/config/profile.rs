//! Profiles: what changes on a node besides Slurm.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{NodeName, Span, printable};

const DEFAULT_COMMAND_TIMEOUT: Span = Span::from_secs(120);

/// A `[profile.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// The text of /etc/motd, with `{node}`, `{cluster}`, `{feature}`, `{home}` and `{until}` filled in.
    pub motd: Option<String>,
    /// An nftables file to load.
    #[serde(deserialize_with = "optional_path")]
    pub nftables: Option<PathBuf>,
    /// The firewalld zone to make the default, and that of every interface and source.
    #[serde(deserialize_with = "optional_word")]
    pub firewalld_zone: Option<String>,
    /// The interfaces and sources that keep a zone of their own.
    #[serde(deserialize_with = "bindings", skip_serializing_if = "Vec::is_empty")]
    pub firewalld_except: Vec<String>,
    /// File systems that must be read-write, read-only or absent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mounts: Vec<Mount>,
    /// Files to replace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileOverride>,
    /// Units to run.
    #[serde(deserialize_with = "unit_names", skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<String>,
    /// Commands that must succeed before the node takes jobs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verify: Vec<CommandLine>,
    /// Commands to run after the last job, before the node leaves this place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before_leave: Vec<CommandLine>,
    /// Commands to run after the node has come to this place, before `verify`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after_arrive: Vec<CommandLine>,
    timeout: Option<Span>,
    reboot: Option<RebootKind>,
    /// The site's own target, in place of a generated one.
    #[serde(deserialize_with = "optional_target")]
    pub target: Option<String>,
    /// The feature's partition, if it has another name.
    #[serde(deserialize_with = "optional_word")]
    pub partition: Option<String>,
}

/// How a node reboots on its way to a place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RebootKind {
    /// Through the firmware.
    #[default]
    Full,
    /// Straight into a fresh kernel.
    Kexec,
    /// The kernel stays, and all else starts anew.
    SoftReboot,
}

impl Profile {
    /// How a node reboots on its way here.
    pub fn reboot(&self) -> RebootKind {
        self.reboot.unwrap_or_default()
    }

    /// How long each command may run.
    pub fn timeout(&self) -> Span {
        self.timeout.unwrap_or(DEFAULT_COMMAND_TIMEOUT)
    }

    /// Adds a feature's profile to its cluster's. Lists add up; for one value or path, the feature wins.
    pub(super) fn with(mut self, feature: Self) -> Self {
        self.mounts.retain(|mount| feature.mounts.iter().all(|own| own.path != mount.path));
        self.files.retain(|file| feature.files.iter().all(|own| own.path != file.path));
        Self {
            motd: feature.motd.or(self.motd),
            nftables: feature.nftables.or(self.nftables),
            firewalld_zone: feature.firewalld_zone.or(self.firewalld_zone),
            firewalld_except: [self.firewalld_except, feature.firewalld_except].concat(),
            mounts: [self.mounts, feature.mounts].concat(),
            files: [self.files, feature.files].concat(),
            units: [self.units, feature.units].concat(),
            verify: [self.verify, feature.verify].concat(),
            before_leave: [self.before_leave, feature.before_leave].concat(),
            after_arrive: [self.after_arrive, feature.after_arrive].concat(),
            timeout: feature.timeout.or(self.timeout),
            reboot: feature.reboot.or(self.reboot),
            target: feature.target,
            partition: feature.partition.or(self.partition),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let mounts: Vec<&Path> = self.mounts.iter().map(|mount| mount.path.as_path()).collect();
        let motd = self.motd.as_ref().map(|_| Path::new("/etc/motd"));
        let files = self.files.iter().map(|file| file.path.as_path()).chain(motd).collect();
        for mut paths in [mounts, files] {
            paths.sort();
            if let Some(pair) = paths.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("{} is set twice: keep one", pair[0].display()));
            }
        }
        if self.nftables.is_some() && self.firewalld_zone.is_some() {
            return Err("both nftables and firewalld_zone are set: keep one".into());
        }
        if self.timeout == Some(Span::ZERO) {
            return Err("timeout must be at least 1s".into());
        }
        Ok(())
    }
}

/// A program and its arguments. No shell reads it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<String>")]
#[non_exhaustive]
pub struct CommandLine {
    /// The absolute path of the program.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<String>,
}

impl Serialize for CommandLine {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let program = self.program.to_string_lossy().into_owned();
        output.collect_seq([&program].into_iter().chain(&self.arguments))
    }
}

impl TryFrom<Vec<String>> for CommandLine {
    type Error = String;

    fn try_from(words: Vec<String>) -> Result<Self, String> {
        let mut words = words.into_iter();
        let program = words.next().ok_or("a command needs a program, as in [\"/usr/sbin/nhc\"]")?;
        Ok(Self { program: absolute(program)?, arguments: words.collect() })
    }
}

/// A file that a profile replaces while the node is there.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FileOverride {
    /// The file to replace or create.
    #[serde(deserialize_with = "path")]
    pub path: PathBuf,
    /// The file whose contents, mode and owner it gets.
    #[serde(deserialize_with = "path")]
    pub source: PathBuf,
    /// The one user besides root who may be able to change `source`.
    #[serde(default, deserialize_with = "optional_word")]
    pub owner: Option<String>,
}

/// How a file system must be mounted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum MountMode {
    /// `rw`
    #[serde(rename = "rw")]
    ReadWrite,
    /// `ro`
    #[serde(rename = "ro")]
    ReadOnly,
    /// `absent`
    #[serde(rename = "absent")]
    Absent,
}

impl MountMode {
    /// The mount option, or `None` if nothing is mounted.
    pub fn option(self) -> Option<&'static str> {
        match self {
            Self::ReadWrite => Some("rw"),
            Self::ReadOnly => Some("ro"),
            Self::Absent => None,
        }
    }
}

/// Who mounts a file system.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MountSource {
    /// GPFS, from this device.
    Gpfs(String),
    /// systemd.
    Systemd {
        /// The device, export or directory. Empty if the mount is to be absent.
        what: String,
        /// The file system type, if `mount` cannot tell.
        kind: Option<String>,
        /// Options other than `ro` and `rw`.
        options: Vec<String>,
    },
}

/// One entry of a profile's `mounts`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "RawMount", into = "RawMount")]
#[non_exhaustive]
pub struct Mount {
    /// The mount point.
    pub path: PathBuf,
    /// How it must be mounted.
    pub mode: MountMode,
    /// Who mounts it.
    pub source: MountSource,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct RawMount {
    #[serde(deserialize_with = "path")]
    path: PathBuf,
    mode: MountMode,
    #[serde(default, deserialize_with = "optional_word")]
    gpfs: Option<String>,
    what: Option<String>,
    #[serde(default, rename = "type", deserialize_with = "optional_word")]
    kind: Option<String>,
    options: Option<String>,
}

impl From<Mount> for RawMount {
    fn from(Mount { path, mode, source }: Mount) -> Self {
        let bare = Self { path, mode, gpfs: None, what: None, kind: None, options: None };
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        match source {
            MountSource::Gpfs(device) => Self { gpfs: Some(device), ..bare },
            MountSource::Systemd { what, kind, options } => {
                Self { what: filled(what), kind, options: filled(options.join(",")), ..bare }
            }
        }
    }
}

impl TryFrom<RawMount> for Mount {
    type Error = String;

    fn try_from(raw: RawMount) -> Result<Self, String> {
        if raw.path.parent().is_none() {
            return Err("a profile cannot change the root file system".into());
        }
        let source = match (raw.gpfs, raw.what) {
            (Some(device), None) if raw.kind.is_none() && raw.options.is_none() => {
                MountSource::Gpfs(device)
            }
            (Some(_), _) => return Err("a GPFS mount takes only gpfs, path and mode".into()),
            (None, None) if raw.mode != MountMode::Absent => {
                return Err(
                    "say what to mount: gpfs = \"DEVICE\", or what = \"server:/export\"".into()
                );
            }
            (None, what) => {
                let options = one_line(raw.options.unwrap_or_default())?;
                let options = options.split(',').map(str::trim).filter(|option| !option.is_empty());
                let options: Vec<_> = options.map(str::to_owned).collect();
                if options.iter().any(|option| option == "ro" || option == "rw") {
                    return Err("remove ro and rw from options: mode sets them".into());
                }
                MountSource::Systemd {
                    what: one_line(what.unwrap_or_default())?,
                    kind: raw.kind,
                    options,
                }
            }
        };
        Ok(Self { path: raw.path, mode: raw.mode, source })
    }
}

/// Refuses text that would not stay one value in a unit file.
fn one_line(text: String) -> Result<String, String> {
    if text.contains(char::is_control) || text.ends_with('\\') || text.trim() != text {
        return Err(format!(
            "'{}' has a control character, an outer space or a final '\\'",
            printable(&text)
        ));
    }
    Ok(text)
}

fn absolute(text: String) -> Result<PathBuf, String> {
    let path = PathBuf::from(one_line(text)?);
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return Err(format!("'{}' must be an absolute path without '..'", path.display()));
    }
    Ok(path.components().collect())
}

fn path<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
    absolute(String::deserialize(input)?).map_err(de::Error::custom)
}

pub(super) fn optional_path<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<PathBuf>, D::Error> {
    path(input).map(Some)
}

fn optional_word<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let word = String::deserialize(input)?;
    match word.parse::<NodeName>() {
        Ok(_) => Ok(Some(word)),
        Err(_) => Err(de::Error::custom(format!(
            "'{}' may hold only letters, digits, '_', '-' and '.'",
            printable(&word)
        ))),
    }
}

fn bindings<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(input)?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:/+".contains(c);
    match names.iter().find(|name| name.is_empty() || !name.chars().all(is_plain)) {
        Some(name) => Err(de::Error::custom(format!(
            "'{}' is not one interface or source, as firewall-cmd --get-active-zones shows them",
            printable(name)
        ))),
        None => Ok(names),
    }
}

fn unit_name<E: de::Error>(name: String, suffix: &str) -> Result<String, E> {
    let valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.contains(suffix)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ":_.@-\\".contains(c))
        && name.ends_with(|c: char| c.is_ascii_lowercase());
    if valid {
        Ok(name)
    } else {
        Err(E::custom(format!("'{}' is not a unit name such as site.target", printable(&name))))
    }
}

fn unit_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Vec::deserialize(input)?.into_iter().map(|name| unit_name(name, ".")).collect()
}

fn optional_target<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    unit_name(String::deserialize(input)?, ".target").map(Some)
}
