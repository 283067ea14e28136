//! Root runs and reads only what no other user can change.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use flurm_core::Span;
use flurm_core::config::{Cluster, CommandLine};
use flurm_core::ports::{PortError, PortResult};

use crate::command;
use crate::files::{self, cannot};

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;
/// The kernel's own limit.
const MAX_LINKS: usize = 40;
const LOOKUP_TIMEOUT: Span = Span::from_secs(10);
/// Programs that run the file which their first argument names, without a version in the name.
const INTERPRETERS: [&str; 9] =
    ["sh", "bash", "dash", "ksh", "zsh", "env", "perl", "python", "ruby"];

/// A path that root does not use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "others than root can change {}, so root does not use it; \
     move it, or run chown root {open} && chmod go-w {open}",
    path.display(),
    open = open.display()
)]
pub struct Untrusted {
    /// The path.
    pub path: PathBuf,
    /// The first file or directory on the way to it that others can change.
    pub open: PathBuf,
}

/// Whether others than root and `owners` can change a path, or can make it lead elsewhere.
///
/// Every directory and link on the way counts. A path that does not exist passes if they cannot
/// create it.
pub fn examine(path: &Path, owners: &[&str]) -> PortResult<Option<Untrusted>> {
    let start = std::path::absolute(path).map_err(cannot("read", path))?;
    let owners: Vec<String> = owners.iter().map(|&name| name.to_owned()).collect();
    let may_own = move |uid| uid == 0 || owners.iter().any(|name| uid_of(name) == Some(uid));
    let open = files::within_deadline(path, move || first_open(&start, may_own))??;
    Ok(open.map(|open| Untrusted { path: path.to_owned(), open }))
}

/// Refuses a path that [`examine`] does not trust.
pub fn check(path: &Path, owners: &[&str]) -> PortResult<()> {
    examine(path, owners)?.map_or(Ok(()), |it| Err(PortError::Refused(it.to_string())))
}

/// [`check`], if this process is root. Other users can harm only themselves, so they are not checked.
pub fn require(path: &Path, owners: &[&str]) -> PortResult<()> {
    if rustix::process::geteuid().is_root() { check(path, owners) } else { Ok(()) }
}

/// The Slurm clients that the config names for a cluster. Its `SlurmUser` may own them.
pub fn require_clients(cluster: &Cluster) -> PortResult<()> {
    let Some(scontrol) = &cluster.access.scontrol else { return Ok(()) };
    let others = ["sacct", "sbatch", "scancel", "sdiag", "sinfo", "squeue"]
        .map(|name| scontrol.with_file_name(name));
    [scontrol].into_iter().chain(&others).try_for_each(|it| require(it, &[slurm_user(cluster)]))
}

/// A command's program, and the script that it is given if it is a shell or the like.
pub(crate) fn require_command(line: &CommandLine) -> PortResult<()> {
    require(&line.program, &[])?;
    let name = line.program.file_name().unwrap_or_default().to_string_lossy();
    if !INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) {
        return Ok(());
    }
    let first = line.arguments.iter().find(|word| !word.starts_with('-'));
    // After -c it is a command line, which begins with a program too.
    let script = first.and_then(|word| word.split_whitespace().next()).map(Path::new);
    let whole = first.map(Path::new).filter(|path| files::exists(path));
    whole.or(script).filter(|it| it.is_absolute()).map_or(Ok(()), |it| require(it, &[]))
}

pub(crate) fn slurm_user(cluster: &Cluster) -> &str {
    cluster.access.slurm_user.as_deref().unwrap_or("slurm")
}

/// `id` knows every source of users that the host has.
fn uid_of(user: &str) -> Option<u32> {
    let printed =
        command::output(flurm_os::clean_command("id").args(["-u", "--", user]), LOOKUP_TIMEOUT);
    printed.ok()?.trim().parse().ok()
}

/// Walks the path as the kernel does, up to the first file or directory that is open to others.
fn first_open(path: &Path, may_own: impl Fn(u32) -> bool) -> PortResult<Option<PathBuf>> {
    let (mut reached, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    // In a sticky directory such as /tmp, others can add names but not change those of root.
    let mut in_shared_directory = false;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Ok(in_shared_directory.then_some(reached)) };
        let next = match part {
            Component::ParentDir => reached.parent().unwrap_or(&reached).to_owned(),
            part => reached.join(part),
        };
        rest = parts.as_path().to_owned();
        let status = match next.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(in_shared_directory.then_some(reached));
            }
            status => status.map_err(cannot("read", &next))?,
        };
        if status.is_symlink() {
            links += 1;
            // A link can be changed only through its directory.
            if links > MAX_LINKS || (in_shared_directory && !may_own(status.uid())) {
                return Ok(Some(reached));
            }
            rest = fs::read_link(&next).map_err(cannot("read", &next))?.join(rest);
            continue;
        }
        in_shared_directory =
            is_writable(&status) && status.is_dir() && status.mode() & STICKY != 0;
        if !may_own(status.uid()) || (is_writable(&status) && !in_shared_directory) {
            return Ok(Some(next));
        }
        reached = next;
    }
}

/// An ACL that lets anybody write shows in the group's bits. /dev/null changes for nobody.
fn is_writable(status: &Metadata) -> bool {
    status.mode() & WRITABLE_BY_OTHERS != 0 && !status.file_type().is_char_device()
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn every_directory_and_link_on_the_way_counts() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let chmod = |path: &str, mode| {
            fs::set_permissions(root.join(path), Permissions::from_mode(mode)).unwrap();
        };
        for file in ["safe/file", "safe/loose", "open/deep/file", "sticky/file"] {
            files::write_atomically(&root.join(file), b"").unwrap();
        }
        [("", 0o755), ("safe/loose", 0o664), ("open", 0o777), ("sticky", 0o1777)]
            .into_iter()
            .for_each(|(path, mode)| chmod(path, mode));
        symlink("../open/deep/file", root.join("safe/to-open")).unwrap();
        symlink(root.join("safe/file"), root.join("open/to-safe")).unwrap();
        symlink("../safe", root.join("safe/again")).unwrap();
        symlink("circle", root.join("safe/circle")).unwrap();

        let own = |uid| uid == 0 || uid == rustix::process::geteuid().as_raw();
        for (path, open) in [
            ("safe/file", None),
            ("safe/again/again/file", None),
            ("safe/missing", None),
            ("sticky/file", None),
            ("safe/loose", Some("safe/loose")),
            ("open/deep/file", Some("open")),
            ("safe/to-open", Some("open")),
            ("open/to-safe", Some("open")),
            ("sticky/missing", Some("sticky")),
            ("safe/circle", Some("safe")),
        ] {
            assert_eq!(
                first_open(&root.join(path), own),
                Ok(open.map(|it| root.join(it))),
                "{path}"
            );
        }
        assert_eq!(first_open(&root, |_| false), Ok(Some("/".into())));
    }
}
