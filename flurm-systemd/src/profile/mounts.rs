//! Compares a profile's mounts with the kernel's list. No mount is touched, since one may hang.

use std::path::Path;

use flurm_core::config::{Mount, MountSource};
use flurm_core::ports::{PortError, PortResult};

use crate::files;

pub(super) fn verify(mounts: &[Mount]) -> PortResult<()> {
    if mounts.is_empty() {
        return Ok(());
    }
    let mountinfo = files::read_text(Path::new("/proc/self/mountinfo"))?.unwrap_or_default();
    mounts.iter().try_for_each(|mount| check(mount, &mountinfo)).map_err(PortError::Refused)
}

fn check(mount: &Mount, mountinfo: &str) -> Result<(), String> {
    // The last line of a path is the mount on top.
    let actual = mountinfo.lines().rev().find_map(|line| mode_of(line, &mount.path));
    let (path, wanted) = (mount.path.display(), mount.mode.option());
    let look = match mount.source {
        MountSource::Gpfs(_) => "see mmlsmount and GPFS's log".to_owned(),
        _ => format!("see systemctl status {path}"),
    };
    match (wanted, actual) {
        _ if wanted == actual => Ok(()),
        (None, _) => Err(format!("{path} is mounted, and must be absent: {look}")),
        (Some(wanted), Some(actual @ ("ro" | "rw"))) => {
            Err(format!("{path} is mounted {actual}, and must be {wanted}: {look}"))
        }
        (Some(_), _) => Err(format!("{path} is not mounted: {look}")),
    }
}

/// `ro`, `rw` or `autofs`, if the line is about `path`.
fn mode_of(line: &str, path: &Path) -> Option<&'static str> {
    let (mount, file_system) = line.split_once(" - ")?;
    let mut fields = mount.split(' ').skip(4);
    let (point, options) = (fields.next()?, fields.next()?);
    let point = point.replace("\\040", " ").replace("\\134", "\\");
    if Path::new(&point) != path {
        return None;
    }
    let super_options = file_system.rsplit(' ').next()?;
    Some(match options.split(',').chain(super_options.split(',')).any(|it| it == "ro") {
        _ if file_system.starts_with("autofs ") => "autofs",
        true => "ro",
        false => "rw",
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::tests::config;

    const MOUNTINFO: &str = "\
        30 1 0:40 / /a\\040b rw,relatime shared:1 - gpfs data ro\n\
        31 1 0:41 / /top ro - tmpfs none rw\n\
        32 31 0:42 / /top rw - tmpfs none rw,errors=remount-ro\n\
        33 1 0:43 / /auto rw - autofs systemd-1 rw\n";

    #[test]
    fn the_mount_on_top_decides() {
        let cases = [
            ("/a b", "ro", None),
            ("/a b", "rw", Some("is mounted ro, and must be rw")),
            ("/top", "rw", None),
            ("/top", "absent", Some("must be absent")),
            ("/auto", "rw", Some("is not mounted")),
            ("/auto", "absent", Some("must be absent")),
            ("/to", "absent", None),
            ("/to", "ro", Some("is not mounted")),
        ];
        for (path, mode, complaint) in cases {
            let config = config(&format!(
                "[profile.main]\nmounts = [{{ gpfs = 'data', path = '{path}', mode = '{mode}' }}]"
            ));
            match (check(&config.place("main").unwrap().profile.mounts[0], MOUNTINFO), complaint) {
                (Ok(()), None) => {}
                (Err(text), Some(words)) if text.contains(words) => {}
                (outcome, _) => panic!("{path} {mode}: {outcome:?}"),
            }
        }
    }
}
