use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::*;
use crate::units::tests::config;

struct Site {
    root: tempfile::TempDir,
    config: Config,
}

impl Site {
    fn new(toml: &str, files: &[(&str, &str)]) -> Self {
        let site = Self { root: tempfile::tempdir().unwrap(), config: config(toml) };
        for (path, text) in files {
            files::write_atomically(&site.path(path), text.as_bytes()).unwrap();
        }
        site
    }

    fn path(&self, path: &str) -> PathBuf {
        Layout::under(self.root.path()).path(path)
    }

    fn enter(&self, feature: &str) -> PortResult<()> {
        let place = self.config.place(feature).unwrap();
        apply(&Layout::under(self.root.path()), &"n1".parse().unwrap(), place, None)
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    fn names_in(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[test]
fn the_very_same_files_come_back() {
    let toml = "[profile.beam]\nmotd = '{node} is in {feature} of {cluster} until {until}'\n\
        files = [{ path = '/etc/a', source = '/src/new' }, { path = '/etc/x/y/b', source = '/etc/a' },\
                 { path = '/etc/x/c', source = '/src/new' }]\n\
        [profile.online]\nmotd = 'other'";
    let site = Site::new(toml, &[("/etc/a", "old"), ("/src/new", "new")]);
    symlink("/run/motd.dynamic", site.path("/etc/motd")).unwrap();
    let inode = fs::metadata(site.path("/etc/a")).unwrap().ino();

    for _ in 0..2 {
        site.enter("beam").unwrap();
        assert_eq!(
            site.read("/etc/motd").unwrap(),
            "n1 is in beam of online until further notice\n"
        );
        assert_eq!(site.read("/etc/a").unwrap(), "new");
        assert_eq!(site.read("/etc/x/y/b").unwrap(), "old");
    }
    site.enter("online").unwrap();
    assert_eq!(site.read("/etc/motd").unwrap(), "other\n");

    site.enter("main").unwrap();
    assert_eq!(site.names_in("/etc"), ["a", "motd"]);
    assert_eq!(fs::metadata(site.path("/etc/a")).unwrap().ino(), inode);
    assert_eq!(fs::read_link(site.path("/etc/motd")).unwrap(), Path::new("/run/motd.dynamic"));
}

#[test]
fn gpfs_keeps_the_sites_other_options() {
    let toml = "[profile.beam]\nmounts = [{ gpfs = 'data', path = '/gpfs/data', mode = 'rw' },\
        { gpfs = 'perf', path = '/gpfs/perf', mode = 'ro' },\
        { gpfs = 'home', path = '/gpfs/home', mode = 'absent' }]";
    let files = [
        ("/var/mmfs/etc/localMountOptions.data", "ro, nosuid\r\n"),
        ("/var/mmfs/etc/localMountOptions", "nodev"),
        ("/var/mmfs/etc/ignoreStartupMount.perf", ""),
    ];
    let site = Site::new(toml, &files);
    let before = site.names_in("/var/mmfs/etc");

    site.enter("beam").unwrap();
    assert_eq!(site.read("/var/mmfs/etc/localMountOptions.data").unwrap(), "nosuid,rw\n");
    assert_eq!(site.read("/var/mmfs/etc/localMountOptions.perf").unwrap(), "nodev,ro\n");
    assert_eq!(site.read("/var/mmfs/etc/ignoreStartupMount.perf"), None);
    assert_eq!(site.read("/var/mmfs/etc/ignoreStartupMount.home").unwrap(), "");

    site.enter("main").unwrap();
    assert_eq!(site.names_in("/var/mmfs/etc"), before);
    assert_eq!(site.read(files[0].0).unwrap(), files[0].1);
}

#[test]
fn a_missing_source_holds_up_nothing_else_and_a_known_one_is_not_missed() {
    let toml = "[profile.beam]\nmotd = 'lent'\nfiles = [{ path = '/etc/a', source = '/nfs/a' }]";
    let site = Site::new(toml, &[("/etc/a", "old")]);
    assert!(site.enter("beam").unwrap_err().to_string().contains("nfs/a"));
    assert_eq!(site.read("/etc/a").unwrap(), "old");
    assert_eq!(site.read("/etc/motd").unwrap(), "lent\n");

    files::write_atomically(&site.path("/nfs/a"), b"new").unwrap();
    site.enter("beam").unwrap();
    site.enter("main").unwrap();
    fs::remove_file(site.path("/nfs/a")).unwrap();
    site.enter("beam").unwrap();
    assert_eq!(site.read("/etc/a").unwrap(), "new");
}

#[test]
fn an_edit_to_a_replaced_file_is_set_aside_once_and_named() {
    let toml = "[profile.beam]\nfiles = [{ path = '/etc/a', source = '/src/a' },\
                { path = '/etc/new/b', source = '/src/a' }]";
    let site = Site::new(toml, &[("/etc/a", "old"), ("/src/a", "lent")]);
    let edits = || kept_edits(&Layout::under(site.root.path())).unwrap();
    site.enter("beam").unwrap();
    fs::write(site.path("/src/a"), "lent again").unwrap();
    site.enter("beam").unwrap();
    // As Puppet does at each run: first the text that it had before, then a new one.
    for text in ["old", "new", "new"] {
        files::write_atomically(&site.path("/etc/a"), text.as_bytes()).unwrap();
        site.enter("beam").unwrap();
        assert_eq!(site.read("/etc/a").unwrap(), "lent again");
    }
    fs::write(site.path("/etc/new/b"), "by hand").unwrap();

    site.enter("main").unwrap();
    assert_eq!(site.names_in("/etc"), [".a.flurm-edit-1", "a", "new"]);
    let texts = ["/etc/a", "/etc/.a.flurm-edit-1", "/etc/new/.b.flurm-edit-1"];
    assert_eq!(texts.map(|path| site.read(path).unwrap()), ["old", "new", "by hand"]);
    fs::remove_file(site.path(texts[2])).unwrap();
    assert!(matches!(&edits()[..], [line] if line.contains(texts[1])), "{:?}", edits());
}
