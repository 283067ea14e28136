//! Replaces a file so that a reader, or the disk after a power loss, has the old one or the new.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

/// Who may do what with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The permission bits.
    pub mode: u32,
    /// The user and group, if they are not to be those of this process.
    pub owner: Option<(u32, u32)>,
}

impl Access {
    /// Everybody may read it.
    pub const PUBLIC: Self = Self { mode: 0o644, owner: None };
    /// Everybody may read and run it.
    pub const PROGRAM: Self = Self { mode: 0o755, owner: None };
    /// Only its owner may read it.
    pub const PRIVATE: Self = Self { mode: 0o600, owner: None };

    /// The mode and owner that a file has.
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self { mode: file.mode() & 0o7777, owner: Some((file.uid(), file.gid())) })
    }

    /// Whether the file has this mode and owner.
    pub fn holds_for(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|actual| {
            actual.mode == self.mode && (self.owner.is_none() || actual.owner == self.owner)
        })
    }
}

/// Puts a file with these bytes at `path`, atomically and durably. Its directory must exist.
pub fn replace_file(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    replace(path, |draft| {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
        file.write_all(bytes)?;
        if let Some((user, group)) = access.owner {
            fchown(&file, Some(user), Some(group))?;
        }
        file.set_permissions(Permissions::from_mode(access.mode))?;
        file.sync_all()
    })
}

/// Puts a symbolic link at `path`, atomically and durably. Its directory must exist.
pub fn replace_link(path: &Path, target: &Path) -> io::Result<()> {
    replace(path, |draft| symlink(target, draft))
}

fn replace(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = hidden_sibling(path, "new");
    // A crash may have left a draft behind.
    let _ = fs::remove_file(&draft);
    create(&draft).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })?;
    sync_parent(path)
}

/// A hidden name in the same directory, which programs that read whole directories skip.
pub fn hidden_sibling(path: &Path, purpose: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(format!(".flurm-{purpose}"));
    path.with_file_name(name)
}

/// Makes the creation, renaming or removal of `path` survive a power loss.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    File::open(parent.unwrap_or(Path::new(".")))?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_past_an_old_draft_and_no_directory_is_made() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state");
        fs::write(hidden_sibling(&path, "new"), "half").unwrap();
        replace_file(&path, b"whole", Access::PRIVATE).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"whole");
        assert!(Access::PRIVATE.holds_for(&path));

        assert!(replace_file(&dir.path().join("gone/state"), b"", Access::PUBLIC).is_err());
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }
}
