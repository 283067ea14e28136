//! A real firewalld, on a node whose interface has a zone of its own.

use slurm_lab::Lab;

use super::{TOML, comes_true};
use crate::steps::CHECKS_BY_HAND;

const SITE: &str = "set -e; systemctl start firewalld
    firewall-cmd -q --permanent --zone=trusted --add-interface=eth0
    firewall-cmd -q --permanent --zone=trusted --add-source=10.1.0.0/16
    firewall-cmd -q --permanent --zone=internal --add-interface=ib0
    firewall-cmd -q --reload";
const ZONES: &str =
    "echo $(firewall-cmd --get-default-zone; firewall-cmd --get-zone-of-interface=eth0
    firewall-cmd --get-zone-of-source=10.1.0.0/16; firewall-cmd --get-zone-of-interface=ib0)";

#[test]
#[ignore = "needs the lab"]
fn the_profiles_zone_covers_every_interface_and_outlasts_a_reload() {
    // The firewalld of Debian 12 needs /etc/protocols, and does not depend on its package.
    let lab = Lab::builder().packages(&["firewalld", "netbase"]).flurm_toml(CHECKS_BY_HAND).start();
    let n1 = lab.host("n1");
    let zones_with = |keys: &str| {
        n1.write(TOML, &format!("{CHECKS_BY_HAND}[profile.main]\n{keys}"));
        n1.check();
        n1.ok(ZONES)
    };
    n1.ok(SITE);

    assert_eq!(zones_with("firewalld_zone = 'work'"), "work work work work");
    let keeping_ib0 = "firewalld_zone = 'work'\nfirewalld_except = ['ib0']";
    assert_eq!(zones_with(keeping_ib0), "work work work internal");

    n1.wait_idle();
    n1.ok("firewall-cmd -q --complete-reload");
    comes_true(&n1, &format!("[ \"$({ZONES})\" = 'work work work internal' ]"));

    assert_eq!(zones_with(""), "public trusted trusted internal");
}
