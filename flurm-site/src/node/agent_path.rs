//! Where the units find `flurm-agent`.

use std::path::{Path, PathBuf};

use flurm_systemd::Layout;

use crate::error::HostRefusal;

const PROGRAM: &str = "flurm-agent";
const PROGRAM_DIRS: &[&str] =
    &["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/opt/flurm/bin"];

/// slurmd cannot start without the agent, so only a lasting directory will do.
///
/// If this process is the agent, the path must lead to it, or the units would run another release.
/// A program that links this crate gets the first agent that is installed.
pub(crate) fn find(layout: &Layout) -> Result<PathBuf, HostRefusal> {
    let own = std::env::current_exe().ok().filter(|_| *layout == Layout::live());
    let mut paths = PROGRAM_DIRS.iter().map(|dir| Path::new(dir).join(PROGRAM));
    let leads_here = |path: &PathBuf| own.is_some() && path.canonicalize().ok() == own;
    let is_the_agent = own.as_deref().and_then(Path::file_name).is_some_and(|name| {
        // The kernel adds " (deleted)" once an upgrade has replaced the file.
        name.to_string_lossy().starts_with(PROGRAM)
    });
    let is_installed =
        |path: &PathBuf| !is_the_agent && layout.path(path).symlink_metadata().is_ok();
    let found = paths.clone().find(leads_here).or_else(|| paths.find(is_installed));
    found.ok_or(HostRefusal::AgentNotInstalled { searched: PROGRAM_DIRS })
}
