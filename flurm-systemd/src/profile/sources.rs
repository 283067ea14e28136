//! The files that a profile names, with a copy on the node.
//!
//! A profile is applied early in the boot, and may be what mounts the file system that holds them.

use std::path::Path;

use flurm_core::ports::PortResult;
use flurm_os::Access;

use crate::files::{self, cannot};
use crate::{Layout, trust};

pub(super) struct Source {
    pub(super) bytes: Vec<u8>,
    pub(super) access: Access,
}

/// The file as it is now, or else as it was when it could last be read.
pub(super) fn read(layout: &Layout, path: &Path, owners: &[&str]) -> PortResult<Source> {
    refresh(layout, path, owners).or_else(|error| load(&copy_of(layout, path)).map_err(|_| error))
}

/// The file as it is now, unless others than root and `owners` can change it.
pub(super) fn refresh(layout: &Layout, path: &Path, owners: &[&str]) -> PortResult<Source> {
    trust::require(path, owners)?;
    let owned = path.to_owned();
    let source = files::within_deadline(path, move || load(&owned))??;
    let copy = copy_of(layout, path);
    if !load(&copy).is_ok_and(|it| it.bytes == source.bytes && it.access == source.access) {
        // Without room or rights for a copy, the file itself still serves.
        let _ = files::create_private_directory(&layout.state_dir().join("sources"))
            .and_then(|()| files::write(&copy, &source.bytes, source.access));
    }
    Ok(source)
}

fn load(path: &Path) -> PortResult<Source> {
    let bytes = std::fs::read(path).map_err(cannot("read", path))?;
    Ok(Source { bytes, access: Access::of(path).map_err(cannot("read", path))? })
}

fn copy_of(layout: &Layout, path: &Path) -> std::path::PathBuf {
    Layout::under(layout.state_dir().join("sources")).path(path)
}
