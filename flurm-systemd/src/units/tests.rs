use flurm_core::config::Source;

use super::*;

/// `offline` with `main`, and `online` with `beam` and `online`.
pub(crate) fn config(toml: &str) -> Config {
    let ini = b"[offline]\ncluster=a\nserver=a\nfeatures=main\n\
                [online]\ncluster=b\nserver=b1,b2\nfeatures=beam,online\n";
    let toml = Source::new("flurm.toml", toml.as_bytes());
    Config::parse(Source::new("clusters.ini", ini), Some(toml)).unwrap()
}

fn text(toml: &str, name: &str) -> Option<String> {
    let (agent, slurm_confs) = (Path::new("/opt/50% off/flurm-agent"), &BTreeSet::new());
    let node = NodeTraits { agent, base: "multi-user.target", is_diskless: false, slurm_confs };
    let files = for_node(&config(toml), node);
    match files.into_iter().find(|file| file.path.ends_with(name))?.content {
        Content::Text(text) | Content::Program(text) => Some(text),
        Content::Link(_) => None,
    }
}

#[test]
fn a_feature_requires_its_cluster_and_conflicts_with_its_siblings() {
    let expected = "[Unit]\nDescription=Flurm: beam in online\n\
        Requires=flurm-online:cluster.target\nWants=flurm-place@beam.service\n\
        After=flurm-online:cluster.target flurm-place@beam.service\n\
        Wants=detector.service\nConflicts=flurm-online.target\nAllowIsolate=yes\n";
    let written = text("[profile.beam]\nunits = ['detector.service']", "flurm-beam.target");
    assert_eq!(written.unwrap(), format!("# {HEADER}\n{expected}"));
}

#[test]
fn a_target_of_the_sites_gets_a_drop_in_and_no_rival() {
    let toml = "[profile.beam]\ntarget = 'beamX.target'";
    assert_eq!(text(toml, "flurm-beam.target"), None);
    assert_eq!(text(toml, "beamX.target"), None);
    assert!(text(toml, "beamX.target.d/flurm.conf").unwrap().contains("flurm-place@beam.service"));
}

#[test]
fn users_text_stays_text() {
    let toml = "[profile.beam]\n\
        mounts = [{ what = 'nas:/%h', path = '/.data/a-b %n', options = 'x=%i', mode = 'ro' }]";
    let mount = text(toml, r"flurm-beam.target/\x2edata-a\x2db\x20\x25n.mount").unwrap();
    assert!(mount.ends_with("What=nas:/%%h\nWhere=/.data/a-b %%n\nOptions=x=%%i,ro\n"), "{mount}");
    assert!(mount.contains("After=network-online.target"), "{mount}");
    let check = text("", CHECK).unwrap();
    assert!(check.contains("ExecStart=\"/opt/50%% off/flurm-agent\" check\n"), "{check}");
}

#[test]
fn what_the_config_does_not_use_is_not_written() {
    assert_eq!(text("[agent]\nwake_port = 0", WAKE_SOCKET), None);
    assert_eq!(text("", "system-generators/flurm-mounts"), None);
    assert_eq!(key_daemons(&config("")), []);
}
