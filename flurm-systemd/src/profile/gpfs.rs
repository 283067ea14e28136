//! The files with which one node overrides how GPFS mounts a file system at its start.

use std::path::{Path, PathBuf};

use flurm_core::config::{Mount, MountSource};
use flurm_core::ports::PortResult;
use flurm_os::Access;

use super::overlay::{Overlay, Replacement};
use crate::files;

const DIRECTORY: &str = "/var/mmfs/etc";

pub(super) fn replacements(
    overlay: &Overlay<'_>,
    mounts: &[Mount],
) -> PortResult<Vec<(PathBuf, Replacement)>> {
    let path = |name: &str| Path::new(DIRECTORY).join(name);
    let text = |text: String| Replacement::File(text.into_bytes(), Access::PUBLIC);
    let mut wanted = Vec::new();
    for mount in mounts {
        let MountSource::Gpfs(device) = &mount.source else { continue };
        let ignore = path(&format!("ignoreStartupMount.{device}"));
        let Some(mode) = mount.mode.option() else {
            wanted.push((ignore, text(String::new())));
            continue;
        };
        let options = path(&format!("localMountOptions.{device}"));
        // The device's file may hide the one for all devices, so it starts from that one's options.
        let site = match files::read_text(&overlay.original(&options))? {
            Some(own) => own,
            None => {
                files::read_text(&overlay.original(&path("localMountOptions")))?.unwrap_or_default()
            }
        };
        wanted.extend([(ignore, Replacement::Nothing), (options, text(with_mode(&site, mode)))]);
    }
    Ok(wanted)
}

fn with_mode(site: &str, mode: &str) -> String {
    let options = site.split(|c: char| c == ',' || c.is_whitespace());
    let options: Vec<_> =
        options.filter(|it| !["", "ro", "rw"].contains(it)).chain([mode]).collect();
    options.join(",") + "\n"
}
