//! One cluster, and how to reach it.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::profile::optional_path;
use super::slurmd::{NodeConf, NodeGroup, conf_changes, more_options};
use crate::{ClusterId, Feature, NodeName, Span, printable};

/// The most that Slurm advises, and what large sites set.
const DEFAULT_MESSAGE_TIMEOUT: Span = Span::from_secs(100);

/// A section of clusters.ini, with its `[cluster.NAME]` table from flurm.toml.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cluster {
    /// The section's name.
    pub id: ClusterId,
    /// Slurm's `ClusterName`, in lower case as Slurm keeps it.
    pub slurm_name: String,
    /// The controllers, primary first. They all have the same port.
    pub servers: Vec<Server>,
    /// The places in it.
    pub features: Vec<Feature>,
    /// The clients and keys that reach it.
    pub access: Access,
    /// The path of its clusters.ini.
    pub(super) file: String,
}

impl Cluster {
    /// One line for errors: its features, and where they are listed.
    pub fn summary(&self) -> String {
        let features: Vec<_> = self.features.iter().map(Feature::as_str).collect();
        format!("{} has: {}   [{}]", self.id, features.join(", "), self.file)
    }

    /// The controllers as slurmd's `--conf-server` takes them.
    pub fn server_list(&self) -> String {
        self.servers.iter().map(Server::to_string).collect::<Vec<_>>().join(",")
    }

    /// The socket of the munged that has this cluster's key, unless the host's own has it.
    pub fn munge_socket(&self) -> Option<PathBuf> {
        let generated = || {
            self.access.munge_key.as_ref().map(|_| format!("/run/flurm-munge-{}/socket", self.id))
        };
        self.access.munge_socket.clone().or_else(|| generated().map(PathBuf::from))
    }

    /// The socket of the sackd that Flurm runs with this cluster's auth/slurm key, if it has one.
    pub fn sack_socket(&self) -> Option<PathBuf> {
        let socket = |_| format!("/run/flurm-sack-{}/sack.socket", self.id).into();
        self.access.sack_key().map(socket)
    }

    /// What changes in the `--conf` of `node` while it is in this cluster. The last of a key wins.
    pub fn slurmd_conf(&self, node: &NodeName) -> NodeConf {
        let groups = self.access.nodes.iter().filter(|group| group.names.contains(node));
        groups.fold(self.access.slurmd_conf.clone(), |conf, it| conf.followed_by(&it.slurmd_conf))
    }

    /// The generic resources that `node` announces in this cluster, if its own options say `own`.
    pub fn gres(&self, node: &NodeName, own: &[String]) -> Vec<String> {
        match self.slurmd_conf(node).list(&["Gres"]) {
            Some(items) => items.map(str::to_owned).collect(),
            None => own.to_vec(),
        }
    }
}

/// A controller's address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Server {
    /// A host name, or an IP address without brackets.
    pub host: String,
    /// The port, if it is not Slurm's default.
    pub port: Option<u16>,
}

impl Server {
    /// Whether the host is an IPv6 address.
    pub fn is_ipv6(&self) -> bool {
        self.host.contains(':')
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        Self::split(text).ok_or_else(|| {
            format!(
                "'{}' is not a server: write host, host:port or [IPv6 address]:port",
                printable(text)
            )
        })
    }

    fn split(text: &str) -> Option<Self> {
        let is_ipv6 = |host: &str| host.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !is_ipv6(text) && !text.ends_with(']') => {
                (!host.contains(':') || host.starts_with('[')).then_some(())?;
                (host, Some(port.parse().ok().filter(|port| *port != 0)?))
            }
            _ => (text, None),
        };
        let host = match host.strip_prefix('[') {
            Some(inside) => inside.strip_suffix(']').filter(|address| is_ipv6(address))?,
            None => Some(host).filter(|host| is_ipv6(host) || host.parse::<NodeName>().is_ok())?,
        };
        // In `host,6817` or `host 6817` the number was meant as a port.
        host.parse::<u32>().is_err().then_some(())?;
        Some(Self { host: host.to_ascii_lowercase(), port })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_ipv6() { write!(f, "[{}]", self.host) } else { f.write_str(&self.host) }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// The `[cluster.NAME]` table: what clients and slurmd need in a cluster that differs from the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Access {
    /// The `scontrol` to run. `squeue` is taken from the same directory.
    #[serde(deserialize_with = "optional_path")]
    pub scontrol: Option<PathBuf>,
    /// The cluster's munge key. A node's own munged gets it while the node is there.
    #[serde(deserialize_with = "optional_path")]
    pub munge_key: Option<PathBuf>,
    /// The socket of a munged with that key that the site runs, in place of one run by Flurm.
    #[serde(deserialize_with = "optional_path")]
    pub munge_socket: Option<PathBuf>,
    /// The cluster's key for auth/slurm.
    #[serde(deserialize_with = "optional_path")]
    pub slurm_key: Option<PathBuf>,
    /// The cluster's set of keys for auth/slurm, in place of `slurm_key`.
    #[serde(deserialize_with = "optional_path")]
    pub slurm_jwks: Option<PathBuf>,
    /// The cluster's `SlurmUser`, if it is not `slurm`.
    pub slurm_user: Option<String>,
    /// The certificate of the cluster's CA, if it speaks TLS.
    #[serde(deserialize_with = "optional_path")]
    pub tls_ca: Option<PathBuf>,
    /// Words to add to slurmd's command line in this cluster.
    #[serde(deserialize_with = "more_options", skip_serializing_if = "Vec::is_empty")]
    pub slurmd_options: Vec<String>,
    /// Whether a visitor may have slurmctld reconfigured, to get under its switch.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reconfigure: bool,
    #[serde(deserialize_with = "conf_changes", skip_serializing_if = "NodeConf::is_empty")]
    pub(super) slurmd_conf: NodeConf,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) nodes: Vec<NodeGroup>,
    pub(super) message_timeout: Option<Span>,
    /// Why this host must not run the cluster's clients. See [`super::Config::vet_clients`].
    #[serde(skip)]
    pub client_refusal: Option<String>,
}

impl Access {
    /// The file with the cluster's secret for auth/slurm, of either kind.
    pub fn sack_key(&self) -> Option<&Path> {
        self.slurm_jwks.as_deref().or(self.slurm_key.as_deref())
    }

    /// How long a controller that accepts connections may take to answer.
    pub fn message_timeout(&self) -> Span {
        self.message_timeout.unwrap_or(DEFAULT_MESSAGE_TIMEOUT)
    }
}
