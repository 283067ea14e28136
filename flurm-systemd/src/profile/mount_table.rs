//! The kernel's list of mounts.

use std::path::{Path, PathBuf};

use flurm_core::ports::PortResult;

use crate::files;

/// In the order in which they were mounted.
pub(super) struct MountTable(Vec<Mounted>);

/// One line of mountinfo.
pub(super) struct Mounted {
    device: String,
    /// The directory of its file system that is mounted: `/`, unless this is a bind mount.
    root: PathBuf,
    pub(super) point: PathBuf,
    pub(super) kind: String,
    pub(super) source: String,
    pub(super) is_read_only: bool,
}

impl MountTable {
    pub(super) fn read() -> PortResult<Self> {
        Ok(Self::parse(&files::read_text(Path::new("/proc/self/mountinfo"))?.unwrap_or_default()))
    }

    pub(super) fn parse(mountinfo: &str) -> Self {
        Self(mountinfo.lines().filter_map(Mounted::parse).collect())
    }

    pub(super) fn all(&self) -> impl DoubleEndedIterator<Item = &Mounted> {
        self.0.iter()
    }

    /// The mount on top at this very path.
    pub(super) fn at(&self, path: &Path) -> Option<&Mounted> {
        self.all().rfind(|it| it.point == path)
    }

    /// The mount that a path with no links in it lies in.
    pub(super) fn holding(&self, path: &Path) -> Option<&Mounted> {
        path.ancestors().find_map(|ancestor| self.at(ancestor))
    }

    /// Whether `mounted` shows `directory`, which a later mount may hide by now.
    pub(super) fn is_bind_of(&self, mounted: &Mounted, directory: &Path) -> bool {
        let others = self.all().filter(|it| !std::ptr::eq(*it, mounted));
        // NFS shows every root as `/`, and the directory in the source.
        let shown = |it: &Mounted| match it.kind.starts_with("nfs") {
            true => PathBuf::from(&it.source),
            false => it.root.clone(),
        };
        others.filter(|it| it.device == mounted.device).any(|it| {
            let rest = directory.strip_prefix(&it.point);
            rest.is_ok_and(|rest| shown(it).join(rest) == shown(mounted))
        })
    }
}

impl Mounted {
    fn parse(line: &str) -> Option<Self> {
        let (mount, file_system) = line.split_once(" - ")?;
        let (mut mount, mut file_system) = (mount.split(' ').skip(2), file_system.split(' '));
        let (device, root, point) = (mount.next()?, mount.next()?, mount.next()?);
        let (kind, source) = (file_system.next()?, file_system.next()?);
        let mut options = mount.next()?.split(',').chain(file_system.next()?.split(','));
        let plain = |text: &str| text.replace("\\040", " ").replace("\\134", "\\");
        Some(Self {
            device: device.into(),
            root: plain(root).into(),
            point: plain(point).into(),
            kind: kind.into(),
            source: plain(source),
            is_read_only: options.any(|it| it == "ro"),
        })
    }

    /// What it is a mount of, as `findmnt` shows that.
    pub(super) fn origin(&self) -> String {
        match self.root == Path::new("/") {
            true => self.source.clone(),
            false => format!("{}[{}]", self.source, self.root.display()),
        }
    }
}
