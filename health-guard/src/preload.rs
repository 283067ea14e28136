//! Writes the two libraries to where the dynamic linker can load them.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use crate::error::{Context, DurabilityObstacle};
use crate::files;
use crate::protocol::{FINDER_FILE, HOOKS_FILE, SOCKET_VARIABLE};

const LIBRARIES: [(&str, &[u8]); 2] = [
    (FINDER_FILE, include_bytes!(concat!(env!("OUT_DIR"), "/finder.so"))),
    (HOOKS_FILE, include_bytes!(concat!(env!("OUT_DIR"), "/hooks.so"))),
];

/// What makes slurmctld load the hooks.
#[derive(Default)]
pub struct Preload {
    pub variables: Vec<(String, OsString)>,
    /// The libraries' directory and a lock on it, if they are not in the run directory.
    temporary: Option<(TempDir, File)>,
}

impl Preload {
    /// The hooks will send their notices to `socket`.
    pub fn install(run_dir: &Path, socket: &Path) -> Result<Self, DurabilityObstacle> {
        let mut preload = Self::default();
        let dir = if can_load_from(run_dir) {
            run_dir.to_owned()
        } else if can_load_from(&env::temp_dir()) {
            // Debian and its relatives mount /run with noexec.
            let dir = tempfile::tempdir().context("create a directory in", env::temp_dir())?;
            let path = dir.path().to_owned();
            // At a reconfigure it is SlurmUser who loads them.
            fs::set_permissions(&path, Permissions::from_mode(0o755))
                .context("set the mode of", &path)?;
            // systemd-tmpfiles leaves a locked directory alone, and a reconfigure needs the hooks.
            let lock =
                File::open(&path).and_then(|it| it.lock().map(|()| it)).context("lock", &path)?;
            preload.temporary = Some((dir, lock));
            path
        } else {
            return Err(DurabilityObstacle::NoPlace(run_dir.to_owned(), env::temp_dir()));
        };
        for (name, bytes) in LIBRARIES {
            files::replace(&dir.join(name), bytes)?;
        }

        let mut list = dir.join(FINDER_FILE).into_os_string();
        if let Some(others) = env::var_os("LD_PRELOAD") {
            list.extend([":".as_ref(), others.as_os_str()]);
        }
        preload.variables.push(("LD_PRELOAD".into(), list));
        preload.variables.push((SOCKET_VARIABLE.to_string_lossy().into(), socket.into()));
        Ok(preload)
    }
}

fn can_load_from(dir: &Path) -> bool {
    // LD_PRELOAD gives these a meaning, and has no way to escape them.
    !dir.as_os_str().as_bytes().iter().any(|byte| b": $".contains(byte))
        && statvfs(dir).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
