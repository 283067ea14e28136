//! Who is behind this command.

use std::process::Command;

use flurm_core::booking::Requester;
use flurm_core::printable;

use crate::exit::{Failure, Outcome};

/// It knows every source of users that the host has, even when this program is linked statically.
const ID: &str = "/usr/bin/id";

/// sudo sets this itself, whatever its caller's environment holds.
pub(crate) fn sudo_user() -> Option<String> {
    let name = std::env::var_os("SUDO_USER")?.to_string_lossy().into_owned();
    (name != "root").then_some(name)
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub(crate) fn identify() -> Outcome<Requester> {
    let mut requester = match sudo_user() {
        None if is_root() => Requester::new("root".into(), Vec::new()),
        None => Requester::new(id(&["-un"])?.concat(), id(&["-Gn"])?),
        Some(name) => Requester::new(name.clone(), id(&["-Gn", "--", &name])?),
    };
    requester.runs_as_root = is_root();
    requester.uses_sudo = sudo_user().is_some();
    requester.jitter = std::process::id();
    Ok(requester)
}

fn id(arguments: &[&str]) -> Outcome<Vec<String>> {
    let unknown = |cause: &str| {
        Failure::failed(format!("cannot tell who is asking: {ID}: {}", printable(cause)))
    };
    let output = Command::new(ID).arg("-z").args(arguments).env_clear().output();
    let output = output.map_err(|error| unknown(&error.to_string()))?;
    // It also fails for one group without a name, and then prints that group's number.
    if output.stdout.is_empty() {
        return Err(unknown(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect())
}
