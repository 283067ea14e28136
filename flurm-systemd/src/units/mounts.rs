//! Mount units that exist only in the boots of one target.
//!
//! A mount point has one unit, named after its path, so two places cannot each have theirs in
//! /etc/systemd/system. A generator copies those of the default target to where they outrank
//! fstab. Nothing of the site's is edited, and nothing has to be undone.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flurm_core::config::{Config, Mount, MountSource, Place};

use super::{Content, Generated, HEADER, fill, literal};

const DIRECTORY: &str = "/etc/systemd/flurm-mounts";
const GENERATOR: &str = "/etc/systemd/system-generators/flurm-mounts";
const NETWORK_TYPES: [&str; 9] =
    ["nfs", "nfs4", "lustre", "beegfs", "ceph", "cifs", "smb3", "glusterfs", "wekafs"];

pub(super) fn generator(config: &Config) -> Option<Generated> {
    config.places().any(|place| ordinary(place).next().is_some()).then(|| {
        let script = include_str!("../../units/mount-generator.sh");
        let content = Content::Program(fill(script, &[("HEADER", HEADER.into())]));
        Generated { path: GENERATOR.into(), content }
    })
}

/// The units of what must be mounted.
pub(super) fn present(place: Place<'_>) -> impl Iterator<Item = String> {
    let present = ordinary(place).filter(|mount| mount.mode.option().is_some());
    present.map(|mount| format!("{}.mount", escape(&mount.path)))
}

/// The units of fstab's that those of the place stand in for.
pub(crate) fn overridden_mounts(place: Place<'_>) -> impl Iterator<Item = String> {
    let units =
        |it: &Mount| ["automount", "mount"].map(|kind| format!("{}.{kind}", escape(&it.path)));
    ordinary(place).flat_map(units)
}

pub(super) fn of_place(target: &str, place: Place<'_>) -> Vec<Generated> {
    let directory = Path::new(DIRECTORY).join(target);
    let files = |mount: &Mount| {
        let stem = escape(&mount.path);
        let file = |(suffix, body): (&str, String)| {
            Generated::text(directory.join(format!("{stem}.{suffix}")), &body)
        };
        // fstab makes these targets require the mount, so its failure would end in emergency mode.
        let unrequired = ["local-fs", "remote-fs"].map(|group| Generated {
            path: directory.join(format!("{group}.target.requires/{stem}.mount")),
            content: Content::Link("/dev/null".into()),
        });
        units(mount).into_iter().map(file).chain(unrequired).collect::<Vec<_>>()
    };
    ordinary(place).flat_map(files).collect()
}

fn ordinary(place: Place<'_>) -> impl Iterator<Item = &Mount> {
    place.profile.mounts.iter().filter(|it| matches!(it.source, MountSource::Systemd { .. }))
}

/// No default dependencies: they would have the boot wait for a mount that hangs.
fn units(mount: &Mount) -> Vec<(&'static str, String)> {
    let path = literal(&mount.path.to_string_lossy());
    let (Some(mode), MountSource::Systemd { what, kind, options }) =
        (mount.mode.option(), &mount.source)
    else {
        // A masked unit would fail whatever requires it.
        let never = "[Unit]\nDefaultDependencies=no\nConditionPathExists=!/\n";
        return vec![
            ("mount", format!("{never}\n[Mount]\nWhat=none\nWhere={path}\n")),
            ("automount", format!("{never}\n[Automount]\nWhere={path}\n")),
        ];
    };
    let over_network = kind.as_deref().is_some_and(|kind| NETWORK_TYPES.contains(&kind))
        || options.iter().any(|option| option == "_netdev")
        || what.contains(":/")
        || what.starts_with("//");
    let order = match over_network {
        true => "Wants=network-online.target\nAfter=network-online.target remote-fs-pre.target",
        false => "After=local-fs-pre.target",
    };
    let kind = kind.as_ref().map(|kind| format!("Type={kind}\n")).unwrap_or_default();
    let options: Vec<_> = options.iter().map(String::as_str).chain([mode]).collect();
    let body = format!(
        "[Unit]\nDefaultDependencies=no\n{order}\nConflicts=umount.target\nBefore=umount.target\n\n\
         [Mount]\nWhat={}\nWhere={path}\n{kind}Options={}\n",
        literal(what),
        literal(&options.join(","))
    );
    vec![("mount", body)]
}

/// As `systemd-escape --path`.
fn escape(path: &Path) -> String {
    let bytes = path.strip_prefix("/").unwrap_or(path).as_os_str().as_bytes();
    bytes.iter().fold(String::new(), |mut name, &byte| {
        match byte {
            b'/' => name.push('-'),
            b'.' if !name.is_empty() => name.push('.'),
            b'_' | b':' => name.push(byte.into()),
            _ if byte.is_ascii_alphanumeric() => name.push(byte.into()),
            _ => drop(write!(name, "\\x{byte:02x}")),
        }
        name
    })
}
