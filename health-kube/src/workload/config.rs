//! What the workload needs from slurm.conf, checked before a pod is rolled onto it.

use std::collections::BTreeMap;
use std::path::Path;

use health_core::lease::GUARD_STATE_LINK;
use health_core::{ConfigReader, Obstacle};

pub const CONFIG_DIR: &str = "/etc/slurm";
/// Within the timeouts of the kubelet's probes.
const MESSAGE_TIMEOUT_SECS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthType {
    Munge,
    Slurm,
}

impl AuthType {
    pub fn key_file(self) -> &'static str {
        match self {
            Self::Munge => "munge.key",
            Self::Slurm => "slurm.key",
        }
    }
}

/// Explanation a slurm.conf cannot work in our pod.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("it has no key slurm.conf")]
    NoSlurmConf,
    #[error("{0}")]
    Unreadable(String),
    #[error("{0} starts with a byte order mark, which Slurm refuses")]
    ByteOrderMark(String),
    #[error(
        "slurm.conf must have one SlurmctldHost, {0}-0({0}), or with the Service's address in the \
         parentheses"
    )]
    WrongHost(String),
    #[error("AuthType is {0:?}: use munge or slurm")]
    UnknownAuthType(String),
    #[error("SlurmctldPort is a range, and the Service needs a single port")]
    PortRange,
    #[error("slurm.conf must say StateSaveLocation={GUARD_STATE_LINK}")]
    WrongStateLocation,
    #[error(
        "ClusterName is {new}, but the state is that of {old}, and slurmctld would exit with \
         \"fatal: CLUSTER NAME MISMATCH\": restore the name, or change it while size is 0 and give \
         it another claim"
    )]
    ClusterRenamed { old: String, new: String },
    #[error("the Service's address is {0}, so it must say CommunicationParameters=EnableIPv6")]
    Ipv6Disabled(String),
    #[error("SlurmctldHost has {named}, but the Service still has {actual}")]
    AddressAhead { named: String, actual: String },
}

impl From<Obstacle> for ConfigError {
    fn from(obstacle: Obstacle) -> Self {
        Self::Unreadable(match obstacle {
            Obstacle::CannotProbe(why) => why,
            other => other.to_string(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// In lower case, as Slurm keeps it.
    pub cluster: String,
    /// What `SlurmctldHost` has in its parentheses.
    pub address: Option<String>,
    pub has_ipv6: bool,
    pub port: u16,
    pub auth: AuthType,
    /// A slurm.conf that reaches this slurmctld with no DNS and no Service.
    pub loopback: String,
}

impl Config {
    /// Reads the files of the config directory, for the workload `name`.
    pub fn read(files: &BTreeMap<String, String>, name: &str) -> Result<Self, ConfigError> {
        if !files.contains_key("slurm.conf") {
            return Err(ConfigError::NoSlurmConf);
        }
        let mut reader = ConfigReader::new(&format!("{CONFIG_DIR}/slurm.conf"));
        while let Some(path) = reader.next_file()? {
            // Any other file comes from the image or a volume, where we cannot look.
            let found =
                files.iter().find(|(key, _)| Path::new(CONFIG_DIR).join(key) == Path::new(&path));
            let text = found.map_or("", |(_, text)| text);
            if text.starts_with('\u{feff}') {
                return Err(ConfigError::ByteOrderMark(path));
            }
            reader.feed(text);
        }

        let hosts = reader.controller_hosts().iter().filter_map(|host| host.split('(').next());
        if !hosts.eq([format!("{name}-0")]) {
            return Err(ConfigError::WrongHost(name.to_owned()));
        }
        let auth = match reader.value("AuthType").map(|kind| kind.trim_start_matches("auth/")) {
            None | Some("munge") => AuthType::Munge,
            Some("slurm") => AuthType::Slurm,
            Some(other) => return Err(ConfigError::UnknownAuthType(other.to_owned())),
        };
        if reader.value("SlurmctldPort").is_some_and(|port| port.contains('-')) {
            return Err(ConfigError::PortRange);
        }
        let cluster = reader.value("ClusterName").unwrap_or_default().to_lowercase();
        let address =
            reader.controller_hosts().iter().find_map(|host| host.split(['(', ')']).nth(1));
        let address = address.map(str::to_owned);
        let config = reader.finish()?;
        if Path::new(&config.state_directory) != Path::new(GUARD_STATE_LINK) {
            return Err(ConfigError::WrongStateLocation);
        }
        let (has_ipv6, loopback) = (config.has_ipv6(), config.for_loopback(MESSAGE_TIMEOUT_SECS));
        Ok(Self { cluster, address, has_ipv6, port: config.port, auth, loopback })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str =
        "ClusterName=c\nSlurmctldHost=a-0(a)\nStateSaveLocation=/run/slurmctld-guard/state\n";

    fn read(files: &[(&str, &str)]) -> Result<Config, ConfigError> {
        let files = files.iter().map(|&(name, text)| (name.to_owned(), text.to_owned()));
        Config::read(&files.collect(), "a")
    }

    #[test]
    fn an_untidy_file_reads_like_a_clean_one() {
        let clean = format!("{GOOD}SlurmctldPort=7000\nAuthType=auth/slurm\nSlurmUser=slurm\n");
        let untidy = "# SlurmctldHost=b\r\n  slurmctldhost = a-0(a) # ours\r\nINCLUDE more\r\n\
                      StateSaveLocation=\"/run/slurmctld-guard/state/\"\r\nSlurmUser=slurm ClusterName=c";
        let more = "SlurmctldPort=\\\r\n7000\tauthtype=auth/slurm\r\ninclude /opt/elsewhere";
        let expected = read(&[("slurm.conf", &clean)]).unwrap();
        assert_eq!((expected.port, expected.auth), (7000, AuthType::Slurm));
        assert_eq!(read(&[("slurm.conf", untidy), ("more", more)]), Ok(expected));
    }

    #[test]
    fn a_file_that_cannot_work_is_refused_with_its_cure() {
        for (text, hint) in [
            (format!("{GOOD}StateSaveLocation=/var/spool"), "must say StateSaveLocation=/run/"),
            (format!("{GOOD}SlurmctldHost=backup"), "one SlurmctldHost, a-0(a)"),
            (format!("{GOOD}SlurmctldPort=6817-6820"), "a single port"),
            (format!("{GOOD}AuthType=auth/none"), "use munge or slurm"),
            (format!("{GOOD}Include /etc/slurm/slurm.conf"), "over 64 files"),
            (format!("\u{feff}{GOOD}"), "byte order mark"),
        ] {
            let error = read(&[("slurm.conf", &text)]).unwrap_err().to_string();
            assert!(error.contains(hint), "{error}");
        }
        assert_eq!(read(&[]).unwrap_err(), ConfigError::NoSlurmConf);
    }
}
