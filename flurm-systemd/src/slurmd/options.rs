//! slurmd's command line: the site's, and the same for another place.

use std::fmt;

use flurm_core::config::{Config, NodeConf, Place};
use flurm_core::ports::{PortError, PortResult};
use flurm_core::slurm::{Closure, ENROLLED_FEATURE};
use flurm_core::{NodeName, printable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    conf: NodeConf,
    conf_server: Option<String>,
    ca_cert_file: Option<String>,
    others: Vec<String>,
    /// What `-N` in the unit's own command line says.
    name_in_unit: Option<String>,
}

impl Options {
    pub(super) fn parse(text: &str) -> PortResult<Self> {
        let mut words = shlex::split(text)
            .ok_or_else(|| {
                refusal(&format!("has a quote that is not closed: {}", printable(text)))
            })?
            .into_iter();
        let mut options = Self::default();
        while let Some(word) = words.next() {
            let (name, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(a, b)| (a, Some(b)));
            let mut argument = || attached.map(str::to_owned).or_else(|| words.next());
            match name {
                "--conf" => options.conf = NodeConf::parse(&argument().unwrap_or_default()),
                "--conf-server" => options.conf_server = argument(),
                "--ca-cert-file" => options.ca_cert_file = argument(),
                _ => options.others.push(word),
            }
        }
        Ok(options)
    }

    /// Takes note of the words that the unit passes besides these.
    pub(super) fn in_unit(self, command: &[String]) -> Self {
        Self { name_in_unit: argument_of_n(command).map(str::to_owned), ..self }
    }

    pub(super) fn check_movable(&self, config: &Config) -> PortResult<()> {
        if !self.others.iter().any(|word| short_flags(word).0.contains('Z')) {
            return Err(refusal(
                "lacks -Z, and only a dynamic node can move: take the node out of slurm.conf, and \
                 start slurmd with -Z --conf Feature=FEATURE --conf-server CONTROLLER",
            ));
        }
        if self.ca_cert_file.is_some()
            && config.clusters().iter().all(|it| it.access.tls_ca.is_none())
        {
            return Err(refusal(
                "has --ca-cert-file, and Flurm knows no cluster's CA: set tls_ca under \
                 [cluster.NAME] in flurm.toml for each cluster that speaks TLS",
            ));
        }
        Ok(())
    }

    pub(super) fn node_name(&self) -> Option<&str> {
        argument_of_n(&self.others).or(self.name_in_unit.as_deref())
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = &str> {
        self.conf.list(&["Feature", "Features"]).into_iter().flatten()
    }

    pub(crate) fn gres(&self) -> Vec<String> {
        self.conf.list(&["Gres"]).into_iter().flatten().map(str::to_owned).collect()
    }

    pub(crate) fn port(&self) -> Option<String> {
        self.conf.list(&["Port"])?.next().map(str::to_owned)
    }

    /// The same node at `place`, and at none of the other places. Slurm creates its record drained.
    pub(super) fn for_place(&self, node: &NodeName, place: Place<'_>) -> Self {
        let (cluster, ours) = (place.cluster, [place.feature.as_str(), ENROLLED_FEATURE]);
        let is_the_sites = |name: &&str| {
            !ours.contains(name) && place.site_features.iter().all(|it| it.as_str() != *name)
        };
        let features: Vec<_> =
            ours.into_iter().chain(self.features().filter(is_the_sites)).collect();
        let arriving = NodeConf::parse(&format!(
            "Features= Feature={} State=DRAIN Reason=\"{}\"",
            features.join(","),
            Closure::Arriving
        ));
        Self {
            conf: self.conf.clone().with(&cluster.slurmd_conf(node)).with(&arriving),
            conf_server: Some(cluster.server_list()),
            ca_cert_file: cluster.access.tls_ca.as_ref().map(|path| path.display().to_string()),
            others: [&self.others[..], &cluster.access.slurmd_options].concat(),
            name_in_unit: None,
        }
    }
}

/// The options as systemd splits them again.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conf = self.conf.to_string();
        let server = self.conf_server.iter().flat_map(|server| ["--conf-server", server]);
        let ca = self.ca_cert_file.iter().flat_map(|path| ["--ca-cert-file", path]);
        let words = self.others.iter().map(String::as_str).chain(["--conf", &conf]);
        f.write_str(&words.chain(server).chain(ca).map(quoted).collect::<Vec<_>>().join(" "))
    }
}

/// Splits a word such as `-vZNn1` into `vZ` and `Nn1`, where a flag takes the rest as its argument.
fn short_flags(word: &str) -> (&str, &str) {
    let flags = word.strip_prefix('-').filter(|flags| !flags.starts_with('-')).unwrap_or_default();
    flags.split_at(flags.find(['d', 'f', 'F', 'L', 'n', 'N']).unwrap_or(flags.len()))
}

fn argument_of_n(words: &[String]) -> Option<&str> {
    words.iter().enumerate().rev().find_map(|(index, word)| {
        let attached = Some(short_flags(word).1.strip_prefix('N')?).filter(|it| !it.is_empty());
        attached.or(words.get(index + 1).map(String::as_str))
    })
}

fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,.:/".contains(c))
    {
        return word.to_owned();
    }
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))
}

fn refusal(problem: &str) -> PortError {
    PortError::Refused(format!(
        "SLURMD_OPTIONS (in /etc/default/slurmd or /etc/sysconfig/slurmd) {problem}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::tests::config;

    #[test]
    fn only_the_place_changes() {
        let config = config("");
        let site = r#"-Z -v --conf-server=old --conf 'gres=gpu:a100:4,nic:1 FEATURES=big,main
            Reason="new node" State=DOWN RealMemory=500' -L "/var/log/a b""#;
        let site = Options::parse(site).unwrap();
        assert_eq!(site.gres(), ["gpu:a100:4", "nic:1"]);

        let moved = site.for_place(&"n1".parse().unwrap(), config.place("beam").unwrap());
        let expected = r#"-Z -v -L "/var/log/a b" --conf "gres=gpu:a100:4,nic:1 RealMemory=500 Feature=beam,flurm,big State=DRAIN Reason=\"flurm: arriving\"" --conf-server b1,b2"#;
        assert_eq!(moved.to_string(), expected);
        assert_eq!(Options::parse(expected).unwrap(), moved);
    }

    #[test]
    fn a_cluster_has_its_own_settings_for_each_node() {
        let config = config(
            "[cluster.online]\ntls_ca = '/ca/b'\nslurmd_options = ['-v']\n\
             slurmd_conf = 'weight=9 Gres= Topology=default:rest'\n\
             nodes = [{ names = 'n[1-2]', slurmd_conf = 'Topology=default:leaf1 Gres=gpu:2' }]",
        );
        let site = Options::parse("-Z --ca-cert-file /ca/a --conf 'Weight=1 Gres=nic:1'").unwrap();
        let at = |node: &str, feature| {
            let (node, place) = (node.parse().unwrap(), config.place(feature).unwrap());
            let moved = site.for_place(&node, place);
            assert_eq!(moved.gres(), place.cluster.gres(&node, &site.gres()));
            moved.to_string().replace(r#" State=DRAIN Reason=\"flurm: arriving\""#, "")
        };
        let online = r#"Feature=beam,flurm" --conf-server b1,b2 --ca-cert-file /ca/b"#;
        let n1 = format!(r#"-Z -v --conf "weight=9 Topology=default:leaf1 Gres=gpu:2 {online}"#);
        assert_eq!(at("n1", "beam"), n1);
        assert_eq!(
            at("n3", "beam"),
            format!(r#"-Z -v --conf "weight=9 Topology=default:rest {online}"#)
        );
        assert_eq!(
            at("n1", "main"),
            r#"-Z --conf "Weight=1 Gres=nic:1 Feature=main,flurm" --conf-server a"#
        );
    }

    #[test]
    fn static_nodes_and_unknown_certificates_are_refused() {
        let check = |text| Options::parse(text).unwrap().check_movable(&config(""));
        assert_eq!(check("-vZ -N n1"), Ok(()));
        for (text, words) in [
            ("--conf-server Zeus", "lacks -Z"),
            ("-NZeus", "lacks -Z"),
            ("-Z --ca-cert-file=/ca", "set tls_ca"),
        ] {
            assert!(check(text).unwrap_err().to_string().contains(words), "{text}");
        }
    }

    #[test]
    fn the_name_is_read_as_getopt_reads_it() {
        let cases = [("-Z -N a", Some("a")), ("-ZNa", Some("a")), ("-Na -vN b", Some("b"))];
        for (text, name) in cases.into_iter().chain([("-Z -L/var/Node", None)]) {
            assert_eq!(Options::parse(text).unwrap().node_name(), name, "{text}");
        }
    }
}
