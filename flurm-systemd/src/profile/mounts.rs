//! Compares a profile's mounts with the kernel's list. A mount may hang, so a path is looked at only
//! where the list does not settle it, and then with a deadline.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flurm_core::config::{Mount, MountSource};
use flurm_core::ports::{PortError, PortResult};
use flurm_core::printable;

use super::mount_table::{MountTable, Mounted};
use crate::files::{self, cannot};

const DEVICE_TAGS: [&str; 4] = ["UUID", "LABEL", "PARTUUID", "PARTLABEL"];

pub(super) fn verify(mounts: &[Mount]) -> PortResult<()> {
    mounts.iter().try_for_each(|mount| check(mount, mounts, MountTable::read))
}

fn check(
    mount: &Mount,
    all: &[Mount],
    read: impl Fn() -> PortResult<MountTable>,
) -> PortResult<()> {
    let (mut table, mut real) = (read()?, Some(mount.path.clone()));
    if table.at(&mount.path).is_none() {
        real = look_at(&mount.path, |path| {
            // Opening it has autofs mount what a job would find there.
            let _ = fs::read_dir(path);
            path.canonicalize()
        })?;
        table = read()?;
    }
    let problem = match (mount.mode.option(), real) {
        (None, None) => None,
        (None, Some(real)) => presence(mount, &real, all, &table)?,
        (Some(mode), real) => match real.and_then(|real| table.at(&real)) {
            Some(top) if top.kind != "autofs" => difference(mount, mode, top, &table),
            _ => Some("is not mounted".into()),
        },
    };
    let path = mount.path.display();
    let look = match mount.source {
        MountSource::Gpfs(_) => "see mmlsmount and GPFS's log".to_owned(),
        _ => format!("see findmnt -T {path} and systemctl status {path}"),
    };
    problem.map_or(Ok(()), |it| Err(PortError::Refused(format!("{path} {it}: {look}"))))
}

/// What a job would find at a path that must be absent, which is `real` without its links.
fn presence(
    mount: &Mount,
    real: &Path,
    all: &[Mount],
    table: &MountTable,
) -> PortResult<Option<String>> {
    let present = |how: String| Ok(Some(format!("{how}, and must be absent")));
    if table.at(&mount.path).is_some() {
        return present("is mounted".into());
    }
    let is_asked_for = |it: &Mounted| {
        all.iter().any(|own| own.mode.option().is_some() && it.point.starts_with(&own.path))
    };
    if let Some(inner) = table.all().find(|it| it.point.starts_with(real) && !is_asked_for(it)) {
        return present(format!("leads to the mount {}", inner.point.display()));
    }
    let holder = table.holding(real).map_or(Path::new("/"), |it| &it.point);
    // Files under a mount point on the node's own disk are not Flurm's concern.
    if (real == mount.path && holder == Path::new("/")) || look_at(real, is_bare)? != Some(false) {
        return Ok(None);
    }
    present(format!("is {} in the mount {}", real.display(), holder.display()))
}

/// Whether it is like an unused mount point: there is nothing to read, and no user can write.
fn is_bare(path: &Path) -> io::Result<bool> {
    let status = path.metadata()?;
    let is_roots = status.uid() == 0 && status.mode() & 0o022 == 0;
    Ok(status.is_dir() && is_roots && fs::read_dir(path)?.next().is_none())
}

fn difference(mount: &Mount, mode: &str, top: &Mounted, table: &MountTable) -> Option<String> {
    let (wanted, is_same) = match &mount.source {
        MountSource::Gpfs(device) => (device, top.source.trim_start_matches("/dev/") == device),
        MountSource::Systemd { what, options, .. } => {
            let is_bind = options.iter().any(|it| it == "bind" || it == "rbind");
            let binds = |directory: &Path| table.is_bind_of(top, directory);
            (
                what,
                if is_bind {
                    binds(what.as_ref()) || binds(&resolved(what))
                } else {
                    is_source(what, top)
                },
            )
        }
        _ => return None,
    };
    let actual = if top.is_read_only { "ro" } else { "rw" };
    if !is_same {
        return Some(format!(
            "is a mount of {}, and must be one of {wanted}",
            printable(&top.origin())
        ));
    }
    (actual != mode).then(|| format!("is mounted {actual}, and must be {mode}"))
}

/// The kernel does not always show a source as it was written.
fn is_source(what: &str, top: &Mounted) -> bool {
    let (source, kind) = (top.source.as_str(), top.kind.as_str());
    match (what.split_once(":/"), source.split_once(":/")) {
        _ if what == source => true,
        // Lustre and Ceph show their servers by address.
        (Some((server, export)), Some((shown_server, shown))) => {
            let is_same_server =
                !kind.starts_with("nfs") || server.eq_ignore_ascii_case(shown_server);
            is_same_server && Path::new(export) == Path::new(shown)
        }
        _ if what.starts_with("//") => {
            what.trim_end_matches('/').eq_ignore_ascii_case(source.trim_end_matches('/'))
        }
        // A FUSE program shows whatever it likes.
        _ if kind == "fuse" || kind.starts_with("fuse.") => true,
        _ if source.starts_with("/dev/") => {
            let name = source.trim_start_matches("/dev/");
            let image = fs::read_to_string(format!("/sys/block/{name}/loop/backing_file"));
            let device = resolved(&device_path(what));
            device == resolved(source) || image.is_ok_and(|it| device == Path::new(it.trim_end()))
        }
        // Weka shows `server/name` as `name`.
        _ => kind == "wekafs" && what.rsplit('/').next() == source.rsplit('/').next(),
    }
}

fn device_path(what: &str) -> String {
    match what.split_once('=').filter(|(tag, _)| DEVICE_TAGS.contains(tag)) {
        Some((tag, name)) => {
            format!("/dev/disk/by-{}/{}", tag.to_lowercase(), name.trim_matches('"'))
        }
        None => what.to_owned(),
    }
}

fn resolved(path: &str) -> PathBuf {
    look_at(path.as_ref(), Path::canonicalize).ok().flatten().unwrap_or_else(|| path.into())
}

/// `None` if there is no such path.
fn look_at<T: Send + 'static>(
    path: &Path,
    look: fn(&Path) -> io::Result<T>,
) -> PortResult<Option<T>> {
    let owned = path.to_owned();
    match files::within_deadline(path, move || look(&owned))? {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some).map_err(cannot("look at", path)),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::units::tests::config;

    const MOUNTINFO: &str = "\
        20 1 8:1 / / rw - ext4 /dev/sda1 rw\n\
        30 1 0:40 / @/a\\040b rw,relatime shared:1 - gpfs data ro\n\
        31 1 0:41 / @/top ro - tmpfs none rw\n\
        32 31 0:42 / @/top rw - gpfs /dev/data rw,errors=remount-ro\n\
        33 1 0:43 / @/auto rw - autofs systemd-1 rw\n\
        34 1 0:44 / @/net/nfs rw - nfs4 nas:/raw rw\n\
        35 1 0:45 / @/lustre rw - lustre 10.0.0.1@o2ib:/fs rw\n\
        37 1 0:44 / @/part rw - nfs4 nas:/raw/inside rw\n\
        36 1 8:1 /srv/data @/bind rw - ext4 /dev/sda1 rw\n";

    #[test]
    fn a_mount_is_what_a_job_would_find() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        files::write_atomically(&root.join("net/nfs/inside/file"), b"").unwrap();
        symlink("net/nfs", root.join("link")).unwrap();
        symlink("nowhere", root.join("dangling")).unwrap();
        let mountinfo = MOUNTINFO.replace(" @/", &format!(" {}/", root.display()));

        let gpfs = "gpfs = 'data'";
        let nfs_directory = format!("what = '{}/net/nfs/inside', options = 'bind'", root.display());
        let cases = [
            ("a b", gpfs, "ro", None),
            ("a b", gpfs, "rw", Some("is mounted ro, and must be rw")),
            ("a b", "gpfs = 'home'", "ro", Some("is a mount of data, and must be one of home")),
            ("top", gpfs, "rw", None),
            ("top", gpfs, "absent", Some("must be absent")),
            ("auto", gpfs, "rw", Some("is not mounted")),
            ("auto", gpfs, "absent", Some("must be absent")),
            ("to", gpfs, "absent", None),
            ("to", gpfs, "ro", Some("is not mounted")),
            ("net/nfs", "what = 'NAS:/raw/'", "rw", None),
            ("net/nfs", "what = 'nas:/home'", "rw", Some("is a mount of nas:/raw")),
            ("net/nfs", "what = 'other:/raw'", "rw", Some("is a mount of nas:/raw")),
            ("link", "what = 'nas:/raw'", "rw", None),
            ("lustre", "what = 'mgs@o2ib:/fs'", "rw", None),
            ("bind", "what = '/srv/data', options = 'bind'", "rw", None),
            ("bind", "what = '/srv/x', options = 'bind'", "rw", Some("of /dev/sda1[/srv/data]")),
            ("part", &*nfs_directory, "rw", None),
            ("net/nfs", &*nfs_directory, "rw", Some("is a mount of nas:/raw")),
            ("link", gpfs, "absent", Some("leads to the mount")),
            ("net", gpfs, "absent", Some("leads to the mount")),
            ("net/nfs/inside", gpfs, "absent", Some("in the mount")),
            ("net/nfs/missing", gpfs, "absent", None),
            ("dangling", gpfs, "absent", None),
        ];
        for (path, source, mode, complaint) in cases {
            let mount =
                format!("{{ {source}, path = '{}/{path}', mode = '{mode}' }}", root.display());
            let config = config(&format!("[profile.main]\nmounts = [{mount}]"));
            let mounts = &config.place("main").unwrap().profile.mounts;
            match (check(&mounts[0], mounts, || Ok(MountTable::parse(&mountinfo))), complaint) {
                (Ok(()), None) => {}
                (Err(error), Some(words)) if error.to_string().contains(words) => {}
                (outcome, _) => panic!("{mount}: {outcome:?}"),
            }
        }
    }
}
