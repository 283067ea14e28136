//! Who is behind this process.

use std::time::Duration;

use flurm_core::booking::Requester;
use flurm_core::ports::PortError;
use flurm_core::printable;
use flurm_os::{Process, clean_command};

use crate::error::{Error, Result};

/// It knows every source of users that the host has, even when this program is linked statically.
const ID: &str = "/usr/bin/id";
/// A directory server may be slow to list a user's groups.
const ID_TIMEOUT: Duration = Duration::from_secs(120);

/// sudo sets this itself, whatever its caller's environment holds.
pub(crate) fn sudo_user() -> Option<String> {
    let name = std::env::var_os("SUDO_USER")?.to_string_lossy().into_owned();
    (name != "root").then_some(name)
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The user who runs this process, or who ran sudo for it.
pub(crate) fn identify() -> Result<Requester> {
    let mut requester = match sudo_user() {
        None if is_root() => Requester::new("root".into(), Vec::new()),
        None => Requester::new(id(&["-un"])?.concat(), id(&["-Gn"])?),
        Some(name) => Requester::new(name.clone(), id(&["-Gn", "--", &name])?),
    };
    requester.runs_as_root = is_root();
    requester.uses_sudo = sudo_user().is_some();
    Ok(requester)
}

fn id(arguments: &[&str]) -> Result<Vec<String>> {
    let unknown = |cause: &str| {
        Error::UnknownRequester(PortError::Unreachable(format!("{ID}: {}", printable(cause))))
    };
    let run = || {
        let output =
            Process::start(clean_command(ID).arg("-z").args(arguments))?.wait(ID_TIMEOUT)?;
        output.status.ok_or(std::io::ErrorKind::TimedOut)?;
        std::io::Result::Ok((output.stdout.bytes()?, output.stderr.bytes()?))
    };
    let (stdout, stderr) = run().map_err(|error| unknown(&error.to_string()))?;
    // The exit status is no guide: a group without a name fails it, and is printed as a number.
    if stdout.is_empty() {
        return Err(unknown(&String::from_utf8_lossy(&stderr)));
    }
    Ok(String::from_utf8_lossy(&stdout).split_terminator('\0').map(str::to_owned).collect())
}
