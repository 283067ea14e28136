//! File operations that survive a power loss, with errors that name the file.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use flurm_core::ports::{PortError, PortResult};
use flurm_os::{Access, sync_parent};
use serde::Serialize;
use serde::de::DeserializeOwned;

const READ_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> PortError + 'a {
    move |error| {
        let fix = match error.kind() {
            ErrorKind::PermissionDenied => "; run this as root",
            ErrorKind::NotFound if verb == "read" => "; create it, or correct the config",
            ErrorKind::StorageFull => "; free some space there",
            _ => "",
        };
        PortError::Refused(format!("cannot {verb} {}: {error}{fix}", path.display()))
    }
}

pub(crate) fn read(path: &Path) -> PortResult<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).map_err(cannot("read", path)),
    }
}

/// Gives up on a read of `path` that hangs, as on a file server that is gone.
pub fn within_deadline<T: Send + 'static>(
    path: &Path,
    read: impl FnOnce() -> T + Send + 'static,
) -> PortResult<T> {
    let (sender, receiver) = mpsc::channel();
    let reader = std::thread::Builder::new().spawn(move || drop(sender.send(read())));
    reader.map_err(cannot("read", path))?;
    receiver.recv_timeout(READ_DEADLINE).map_err(|_| {
        let (path, seconds) = (path.display(), READ_DEADLINE.as_secs());
        PortError::Unreachable(format!(
            "cannot read {path} within {seconds} s: check its file server"
        ))
    })
}

pub(crate) fn read_text(path: &Path) -> PortResult<Option<String>> {
    Ok(read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Whether there is anything of this name, be it a link to nowhere.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub(crate) fn remove(path: &Path) -> PortResult<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| sync_parent(path)).map_err(cannot("remove", path)),
    }
}

/// Replaces a file that everybody may read: a reader or a power loss sees the old bytes or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> PortResult<()> {
    write(path, bytes, Access::PUBLIC).map_err(cannot("write", path))
}

pub(crate) fn write(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    create_parent(path)?;
    flurm_os::replace_file(path, bytes, access)
}

/// Replaces a file of JSON that everybody may read, as [`write_atomically`] does.
pub fn write_json(path: &Path, value: &impl Serialize) -> PortResult<()> {
    let bytes = serde_json::to_vec(value).map_err(|error| cannot("write", path)(error.into()))?;
    write_atomically(path, &bytes)
}

/// Reads a file of JSON whose loss does no harm. One that is missing or damaged gives the default.
pub fn read_json_or_default<T: DeserializeOwned + Default>(path: &Path) -> T {
    serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
}

pub(crate) fn link(path: &Path, target: &Path) -> PortResult<()> {
    let linked = create_parent(path).and_then(|()| flurm_os::replace_link(path, target));
    linked.map_err(cannot("link", path))
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_directories)
}

/// Everybody may enter them, whatever the umask: `flurm-status` needs no root.
pub(crate) fn create_directories(directory: &Path) -> io::Result<()> {
    for missing in missing_directories(directory).iter().rev() {
        DirBuilder::new().recursive(true).mode(0o755).create(missing)?;
        fs::set_permissions(missing, Permissions::from_mode(0o755))?;
        sync_parent(missing)?;
    }
    Ok(())
}

pub(crate) fn create_private_directory(directory: &Path) -> io::Result<()> {
    create_directories(directory)?;
    fs::set_permissions(directory, Permissions::from_mode(0o700))
}

/// The directory and those of its parents that do not exist, deepest first.
pub(crate) fn missing_directories(directory: &Path) -> Vec<PathBuf> {
    let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !exists(path);
    directory.ancestors().take_while(is_missing).map(Path::to_owned).collect()
}

/// Waits for a lock, which is held until the file is closed. Only its owner can hold it up.
pub fn lock(path: &Path) -> PortResult<File> {
    create_parent(path).map_err(cannot("create", path))?;
    let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
    file.and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", path))
}
