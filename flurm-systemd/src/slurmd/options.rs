//! slurmd's command line: the site's, and the same for another place.

use std::fmt;

use flurm_core::config::{Config, NodeConf, Place};
use flurm_core::ports::{Announcement, PortError, PortResult};
use flurm_core::slurm::{Closure, DISKLESS_FEATURE, ENROLLED_FEATURE};
use flurm_core::{NodeName, printable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    conf: NodeConf,
    conf_server: Option<String>,
    ca_cert_file: Option<String>,
    others: Vec<String>,
    /// The words that the unit passes besides these.
    in_unit: Vec<String>,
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
        Self { in_unit: command.to_vec(), ..self }
    }

    /// Takes over what the unit's environment says of the config, since the gate unsets that.
    pub(super) fn with_config_source(
        mut self,
        file: Option<String>,
        server: Option<String>,
    ) -> Self {
        if self.is_static() && self.conf_server.is_none() && self.argument('f').is_none() {
            match file {
                Some(file) => self.others.extend(["-f".into(), file]),
                None => self.conf_server = server,
            }
        }
        self
    }

    pub(crate) fn is_static(&self) -> bool {
        !self.others.iter().chain(&self.in_unit).any(|word| short_flags(word).0.contains('Z'))
    }

    /// The variable that gives a client the config that slurmd has, unless it finds that by itself.
    pub(super) fn config_source(&self) -> Option<(&'static str, &str)> {
        let server = self.conf_server.as_deref().map(|it| ("SLURM_CONF_SERVER", it));
        server.or(self.argument('f').map(|it| ("SLURM_CONF", it)))
    }

    fn argument(&self, flag: char) -> Option<&str> {
        argument_of(flag, &self.others).or(argument_of(flag, &self.in_unit))
    }

    pub(super) fn check_movable(&self, config: &Config) -> PortResult<()> {
        if self.others.iter().chain(&self.in_unit).any(|it| short_flags(it).1.starts_with('F')) {
            return Err(refusal(
                "has -F, and a node that Slurm names anew at each start cannot move: give it a \
                 NodeName line of its own, or start slurmd with -Z",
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
        self.argument('N')
    }

    pub(crate) fn features(&self) -> impl Iterator<Item = &str> {
        self.conf.list(&["Feature", "Features"]).into_iter().flatten()
    }

    pub(crate) fn gres(&self) -> Vec<String> {
        self.conf.list(&["Gres"]).into_iter().flatten().map(str::to_owned).collect()
    }

    pub(crate) fn port(&self) -> Option<u16> {
        self.conf.list(&["Port"])?.next()?.parse().ok()
    }

    /// The same node at `place`, and at none of the other places. Slurm creates its record drained.
    ///
    /// A static node is as the site has it, unless it is given its hardware for a visit.
    pub(super) fn for_place(
        &self,
        node: &NodeName,
        place: Place<'_>,
        announcement: &Announcement,
        is_diskless: bool,
    ) -> Self {
        let (cluster, mut own) = (place.cluster, self.clone());
        own.others.extend(cluster.access.slurmd_options.iter().cloned());
        if self.is_static() {
            let Some(hardware) = &announcement.hardware else { return own };
            let (features, gres) = (hardware.features.join(","), hardware.gres.join(","));
            own.conf = own.conf.with(&NodeConf::parse(&format!("Feature={features} Gres={gres}")));
            // With --conf-server, slurmd passes over its -f.
            own.others.extend(["-Z".into(), "-N".into(), node.to_string()]);
        }
        let mut features = vec![place.feature.as_str(), ENROLLED_FEATURE];
        features.extend(is_diskless.then_some(DISKLESS_FEATURE));
        let is_the_sites = |name: &&str| {
            !features.contains(name) && place.site_features.iter().all(|it| it.as_str() != *name)
        };
        let features = [features.clone(), own.features().filter(is_the_sites).collect()].concat();
        let arriving = NodeConf::parse(&format!(
            "{} Features= Feature={} State=DRAIN Reason=\"{}\"",
            announcement.port.map(|port| format!("Port={port}")).unwrap_or_default(),
            features.join(","),
            Closure::Arriving
        ));
        Self {
            conf: own.conf.with(&cluster.slurmd_conf(node)).with(&arriving),
            conf_server: Some(cluster.server_list()),
            ca_cert_file: cluster.access.tls_ca.as_ref().map(|path| path.display().to_string()),
            others: own.others,
            in_unit: Vec::new(),
        }
    }
}

/// The options as systemd splits them again.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conf = self.conf.to_string();
        let server = self.conf_server.iter().flat_map(|server| ["--conf-server", server]);
        let ca = self.ca_cert_file.iter().flat_map(|path| ["--ca-cert-file", path]);
        let conf = ["--conf", &conf].into_iter().filter(|_| !conf.is_empty());
        let words = self.others.iter().map(String::as_str).chain(conf);
        f.write_str(&words.chain(server).chain(ca).map(quoted).collect::<Vec<_>>().join(" "))
    }
}

/// Splits a word such as `-vZNn1` into `vZ` and `Nn1`, where a flag takes the rest as its argument.
fn short_flags(word: &str) -> (&str, &str) {
    let flags = word.strip_prefix('-').filter(|flags| !flags.starts_with('-')).unwrap_or_default();
    flags.split_at(flags.find(['d', 'f', 'F', 'L', 'n', 'N']).unwrap_or(flags.len()))
}

fn argument_of(flag: char, words: &[String]) -> Option<&str> {
    words.iter().enumerate().rev().find_map(|(index, word)| {
        let attached = Some(short_flags(word).1.strip_prefix(flag)?).filter(|it| !it.is_empty());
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

        let moved = site.for_place(
            &"n1".parse().unwrap(),
            config.place("beam").unwrap(),
            &Announcement::default(),
            false,
        );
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
            let moved = site.for_place(&node, place, &Announcement::default(), false);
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
    fn a_static_node_is_dynamic_only_for_a_visit() {
        let (config, node) = (config(""), "s1".parse().unwrap());
        let site =
            Options::parse("-v").unwrap().with_config_source(Some("/site.conf".into()), None);
        let at = |feature, announcement: &_| {
            site.for_place(&node, config.place(feature).unwrap(), announcement, false).to_string()
        };
        assert_eq!(at("main", &Announcement::default()), "-v -f /site.conf");

        let visit =
            r#"{"port": 7, "hardware": {"features": ["main", "flurm", "big"], "gres": ["gpu:2"]}}"#;
        let expected = r#"-v -f /site.conf -Z -N s1 --conf "Gres=gpu:2 Port=7 Feature=beam,flurm,big State=DRAIN Reason=\"flurm: arriving\"" --conf-server b1,b2"#;
        assert_eq!(at("beam", &serde_json::from_str(visit).unwrap()), expected);
    }

    #[test]
    fn nodes_without_a_name_and_unknown_certificates_are_refused() {
        let check = |text| Options::parse(text).unwrap().check_movable(&config(""));
        assert_eq!(check("-vZ -N n1"), Ok(()));
        assert!(
            ["--conf-server Zeus", "-NZeus"]
                .iter()
                .all(|it| Options::parse(it).unwrap().is_static())
        );
        for (text, words) in [("-vF", "has -F"), ("-Z --ca-cert-file=/ca", "set tls_ca")] {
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
