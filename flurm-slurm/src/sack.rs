//! Points a client at the sackd that has its cluster's auth/slurm key.

use std::path::Path;
use std::process::Command;

use flurm_core::config::Cluster;
use flurm_os::{clean_command, locate};

const WITH_SOCKET: &str = include_str!("with-sack-socket.sh");

/// A command that runs `program` in a clean environment. With no sackd of Flurm's for the cluster,
/// it uses the host's own.
pub(crate) fn command(cluster: &Cluster, program: &Path) -> Command {
    let socket = cluster.sack_socket().filter(|socket| socket.exists());
    let mut command = match socket.as_deref().and_then(Path::parent) {
        // Before Slurm 25.05 a client knows only one path, so it gets its own view of that.
        Some(directory) if rustix::process::geteuid().is_root() => {
            let mut unshare = clean_command(locate("unshare".as_ref()));
            unshare.args(["--mount", "sh", "-c", WITH_SOCKET]).args([directory, program]);
            unshare
        }
        _ => clean_command(locate(program)),
    };
    command.envs(socket.map(|socket| ("SLURM_SACK_SOCKET", socket)));
    command
}

#[cfg(test)]
mod tests {
    use flurm_core::config::{Config, Source};

    use super::*;

    #[test]
    fn a_client_is_started_by_its_path() {
        let ini = b"[a]\ncluster=a\nserver=ctla\nfeatures=main\n\
                    [b]\ncluster=b\nserver=ctlb\nfeatures=xyz\n";
        let config = Config::parse(Source::new("ini", ini), None).unwrap();
        let command = command(&config.clusters()[0], "env".as_ref());
        let program = Path::new(command.get_program());
        assert!(program.is_absolute() && program.ends_with("env"), "{program:?}");
    }
}
