use proptest::prelude::*;

use super::*;
use crate::Span;

const CLEAN: &str = "[offline]\ncluster=cluster-A\nserver=ctl1,ctl2\nfeatures=main\n\
                     [online]\ncluster=cluster-B\nserver=ctl3\nfeatures=beamline1,beamline2\n";

fn ini(bytes: &[u8]) -> Result<Config, String> {
    Config::parse(Source::new("clusters.ini", bytes), None).map_err(|error| error.to_string())
}

fn toml(text: &str) -> Result<Config, String> {
    Config::parse(
        Source::new("clusters.ini", CLEAN.as_bytes()),
        Some(Source::new("flurm.toml", text.as_bytes())),
    )
    .map_err(|error| error.to_string())
}

#[test]
fn the_file_as_people_save_it_reads_like_the_clean_one() {
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let edits = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("[offline]", "\u{feff}[ Offline ]  # the big one"),
        ("server=", "  Server = "),
        ("=", ": "),
        ("\nserver", " # as of May \\\n\tserver"),
        ("beamline2\n", "beamline2\n  ; features=old\n"),
        ("cluster-B", "cluster-B; the small one"),
        ("ctl1,ctl2", "\"ctl1\" , 'CTL2',"),
        ("beamline1,beamline2", "\"beamline1, beamline2\" ; both"),
        ("=main", "=main# home"),
    ];
    let variants = edits.iter().map(|(from, to)| CLEAN.replace(from, to).into_bytes());
    for variant in variants.chain([utf16, [CLEAN.as_bytes(), b"# Z\xfcrich"].concat()]) {
        assert_eq!(ini(&variant), ini(CLEAN.as_bytes()), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn servers_take_ports_and_ipv6() {
    for (written, read) in
        [("a:7000,b:7000", "a:7000,b:7000"), ("fd00::1", "[fd00::1]"), ("[::1]:70", "[::1]:70")]
    {
        let config = ini(CLEAN.replace("ctl3", written).as_bytes()).unwrap();
        assert_eq!(config.clusters()[1].server_list(), read);
    }
}

#[test]
fn mistakes_in_the_ini_name_the_line_or_the_section_and_key() {
    let cases = [
        ("server=ctl3", "sever=ctl3", "clusters.ini: [online]: unknown key 'sever' (did you mean"),
        ("server=ctl3\n", "", "clusters.ini: [online] server: it is missing"),
        ("server=ctl3", "server=", "clusters.ini: [online] server: it has no value"),
        ("server=ctl3", "server=a\nServer=b", "clusters.ini: [online] server: it is there twice"),
        ("ctl3", "a:1,b:2", "clusters.ini: [online] server: a cluster has one SlurmctldPort"),
        ("ctl3", "a:port", "clusters.ini: [online] server: 'a:port' is not a server"),
        ("ctl3", "a 6817", "clusters.ini: [online] server: '6817' is not a server"),
        ("=main", "=main.", "clusters.ini: [offline] features: 'main.' ends with a dot"),
        ("[online]", "[OFFLINE]", "clusters.ini: [offline] is there twice"),
        ("[online]", "[offline]", "clusters.ini: [offline] is there twice"),
        (
            "beamline2",
            "main",
            "clusters.ini: [online] features: the feature 'main' already belongs",
        ),
        ("[offline]\n", "", "clusters.ini: 'cluster' must come after a [section]"),
        ("[offline]", "[offline", "clusters.ini:1: a section header must end with ']'"),
        ("[online]", "[online", "clusters.ini:5: a section header must end with ']'"),
        ("server=ctl3", "=ctl3", "clusters.ini:7: expected 'key = value'"),
        (",beamline2", "\\\n beamline2", "clusters.ini:8: it ends with '\\'"),
        (",beamline2", ";beamline2", "clusters.ini:8: ';' inside a value"),
        (",beamline2", "; beamline2", "clusters.ini:8: ';' inside a value"),
        ("ctl1,ctl2", "'ctl1'; 'ctl2'", "clusters.ini:3: ';' inside a value"),
        (",beamline2", ",\n  beamline2", "clusters.ini:9: expected 'key = value'"),
        ("[online]", "[online] too", "clusters.ini: [online]: expected 'key = value'"),
        ("cluster-B", "Cluster-a", "clusters.ini: [online] cluster: [offline] is already"),
        (CLEAN, "", "clusters.ini: two or more clusters are needed"),
    ];
    for (from, to, message) in cases {
        let error = ini(CLEAN.replace(from, to).as_bytes()).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
    assert!(ini(&vec![b' '; MAX_FILE_BYTES + 1]).unwrap_err().contains("larger than"));
}

#[test]
fn a_features_profile_adds_to_its_clusters() {
    let config = toml(
        r#"
        [profile.Online]
        motd = "lent"
        verify = [["/bin/a"]]
        mounts = [{ gpfs = "data", path = "/gpfs/data", mode = "ro" }, { path = "/old", mode = "absent" }]
        [profile.beamline1]
        timeout = "5s"
        verify = [["/bin/b", "-x"]]
        mounts = [{ gpfs = "data", path = "/gpfs/data/", mode = "rw" }]
        "#,
    )
    .unwrap();
    let profile = config.place("beamline1").unwrap().profile;
    let modes: Vec<_> =
        profile.mounts.iter().map(|mount| (mount.path.to_str().unwrap(), mount.mode)).collect();
    assert_eq!(modes, [("/old", MountMode::Absent), ("/gpfs/data", MountMode::ReadWrite)]);
    assert_eq!((profile.motd.as_deref(), profile.verify.len()), (Some("lent"), 2));
    assert_eq!(profile.timeout(), Span::from_secs(5));
    assert_eq!(config.place("main").unwrap().profile, &Profile::default());
}

#[test]
fn mistakes_in_the_toml_name_the_line_and_the_fix() {
    let cases = [
        (
            "[agent]\nintervall = \"1m\"",
            "flurm.toml:2: unknown field `intervall`",
            "(did you mean 'interval'?)",
        ),
        ("[agent]\ninterval = \"10\"", "flurm.toml:2: ", "not a length of time"),
        ("\n[profile.beamlin1]", "flurm.toml:2: [profile.beamlin1]", "(did you mean 'beamline1'?)"),
        ("[agent]\ninterval =\u{a0}\"1m\"", "flurm.toml:2: ", "no-break spaces"),
        ("[policy.online]\nmax_nodes = 1", "flurm.toml:1: ", "belong in a feature's policy"),
        ("[profile.main]\nverify = [[\"nhc\"]]", "flurm.toml:2: ", "absolute path"),
        (
            "[profile.main]\nunits = [\"a.service\\nExecStart=x\"]",
            "flurm.toml:2: ",
            "not a unit name",
        ),
        (
            "[profile.main]\nmounts = [{ path = \"/d\", mode = \"rw\" }]",
            "flurm.toml:2: ",
            "say what to mount",
        ),
        ("[policy.main]\ngroups = ['bl1,bl2']", "flurm.toml:1: ", r#"write ["bl1", "bl2"]"#),
        ("[booking]\nadmin_groups = ['%wheel']", "flurm.toml: ", "not the name of a group"),
        ("[profile.main]\nmotd = 'to {untill}'", "flurm.toml:1: ", "(did you mean 'until'?)"),
        ("[profile.main]\nmotd = '{ Node }'", "flurm.toml:1: ", "(did you mean 'node'?)"),
        ("[profile.main]\nfirewalld_except = ['ib0,ib1']", "flurm.toml:2: ", "one interface"),
        ("[cluster.online]\nslurmd_conf = 'Weight 9'", "flurm.toml:2: ", "such as Weight=10"),
        ("[cluster.online]\nslurmd_conf = 'feature=x'", "flurm.toml:2: ", "Flurm sets that"),
        ("[cluster.online]\nslurmd_options = ['--conf=a']", "flurm.toml:2: ", "use slurmd_conf"),
        ("[cluster.online]\nslurmd_options = ['-d /a']", "flurm.toml:2: ", "not one word"),
        ("[cluster.online]\ntls_ca = '/a,b'", "flurm.toml:1: ", "rename it"),
        ("[cluster.online]\nslurm_key = '/a'\nslurm_jwks = '/b'", "flurm.toml:1: ", "keep one"),
        ("[cluster.online]\nmunge_key = \"/k\"", "flurm.toml: ", "add it to [cluster.offline]"),
    ];
    for (text, start, part) in cases {
        let error = toml(text).unwrap_err();
        assert!(error.starts_with(start) && error.contains(part), "{error}");
    }
}

#[test]
fn an_unknown_feature_shows_what_there_is() {
    assert_eq!(
        toml("").unwrap().find_place("beamlin1").unwrap_err().to_string(),
        "unknown feature 'beamlin1' (did you mean 'beamline1'?)\n  offline has: main   [clusters.ini]\n  \
         online has: beamline1, beamline2   [clusters.ini]"
    );
}

proptest! {
    #[test]
    fn a_damaged_file_is_read_or_refused_in_printable_words(at in 0..CLEAN.len(), noise: Vec<u8>) {
        let (before, after) = CLEAN.as_bytes().split_at(at);
        match ini(&[before, &noise, after].concat()) {
            Ok(config) => prop_assert!(config.clusters().len() >= 2),
            Err(error) => prop_assert!(error.starts_with("clusters.ini") && !error.contains(char::is_control)),
        }
    }
}

#[test]
fn the_config_as_described_reads_back_the_same() {
    let example = include_str!("../../../examples/config/flurm.toml");
    let rest = r#"
        [cluster.online]
        scontrol = "/opt/a \"b\"/scontrol"
        munge_socket = "/run/m"
        slurm_user = "root"
        tls_ca = "/etc/slurm/online.pem"
        message_timeout = "30s"
        reconfigure = true
        slurmd_options = ["-d", "/opt/a b"]
        slurmd_conf = 'Weight=9 Comment="a b" Gres='
        nodes = [{ names = "n[1-3],gpu7", slurmd_conf = "Topology=default:leaf1" }]
        [policy.main]
        groups = []
        [profile.beamline2]
        target = "site.target"
        partition = "p"
        timeout = "9s"
        units = ["a.service"]
        files = [{ path = "/etc/a", source = "/etc/b", owner = "det" }]
        motd = "{{node}} is {node}, ${HOME} {1,2} {}"
        firewalld_except = ["ib0", "10.0.0.0/8"]
        mounts = [{ path = "/d", what = "s:/e", type = "nfs", options = "a, b", mode = "ro" }, { path = "/x", mode = "absent" }]
        before_leave = [["/bin/a", "two\nlines"]]
        after_arrive = [["/bin/b"]]
    "#;
    let config = toml(&format!("{example}{rest}")).unwrap();
    let (_, described) = config.describe();
    assert_eq!(toml(&described), Ok(config.clone()), "{described}");
    assert_eq!(ini(config.describe().0.as_bytes()).unwrap().describe().0, config.describe().0);
}

#[test]
fn a_file_that_a_release_has_accepted_is_not_refused_for_a_slip() {
    let ini = CLEAN.replace("=main", "=main; home");
    let toml = b"[profile.main]\nmotd = '{untill}'\n[policy.main]\ngroups = ['a,b']";
    let (ini, toml) = (Source::new("ini", ini.as_bytes()), Source::new("toml", toml));
    assert!(Config::parse(ini, Some(toml.already_accepted())).is_err());
    assert!(Config::parse(ini.already_accepted(), Some(toml)).is_err());

    let config = Config::parse(ini.already_accepted(), Some(toml.already_accepted())).unwrap();
    assert_eq!(config.clusters()[0].features.len(), 1);
    let motd = config.place("main").unwrap().profile.motd.as_ref().unwrap();
    assert_eq!(fill_motd(motd, &[]), "{untill}");
}
