//! File operations that survive a power loss, with errors that name the file.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use flurm_core::ports::{PortError, PortResult};

const READ_DEADLINE: Duration = Duration::from_secs(10);

/// Who may do what with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) mode: u32,
    /// The user and group, if they are not to be those of this process.
    pub(crate) owner: Option<(u32, u32)>,
}

impl Access {
    pub(crate) const PUBLIC: Self = Self { mode: 0o644, owner: None };
    pub(crate) const PROGRAM: Self = Self { mode: 0o755, owner: None };
    pub(crate) const PRIVATE: Self = Self { mode: 0o600, owner: None };

    pub(crate) fn of(path: &Path) -> PortResult<Self> {
        let file = fs::metadata(path).map_err(cannot("read", path))?;
        Ok(Self { mode: file.mode() & 0o7777, owner: Some((file.uid(), file.gid())) })
    }

    pub(crate) fn holds_for(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|actual| {
            actual.mode == self.mode && (self.owner.is_none() || actual.owner == self.owner)
        })
    }
}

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
    replace(path, |new| {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(new)?;
        file.write_all(bytes)?;
        if let Some((user, group)) = access.owner {
            std::os::unix::fs::fchown(&file, Some(user), Some(group))?;
        }
        file.set_permissions(Permissions::from_mode(access.mode))?;
        file.sync_all()
    })
}

pub(crate) fn link(path: &Path, target: &Path) -> PortResult<()> {
    replace(path, |new| std::os::unix::fs::symlink(target, new)).map_err(cannot("link", path))
}

fn replace(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_directories)?;
    let new = beside(path, "new");
    // What a crash left behind.
    let _ = fs::remove_file(&new);
    create(&new).and_then(|()| fs::rename(&new, path)).inspect_err(|_| {
        let _ = fs::remove_file(&new);
    })?;
    sync_parent(path)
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

/// A hidden name in the same directory, which programs that read whole directories pass over.
pub(crate) fn beside(path: &Path, purpose: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(format!(".flurm-{purpose}"));
    path.with_file_name(name)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    File::open(parent.unwrap_or(Path::new(".")))?.sync_all()
}

/// Waits for a lock, which is held until the file is closed. Only its owner can hold it up.
pub fn lock(path: &Path) -> PortResult<File> {
    path.parent().map_or(Ok(()), create_directories).map_err(cannot("create", path))?;
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    file.and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", path))
}
