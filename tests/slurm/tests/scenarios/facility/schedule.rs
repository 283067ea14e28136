//! Names, notes and files, on each release of Slurm.

use slurm_lab::Lab;

use super::{bookings, in_sheet};
use crate::steps::{SLOW_TIMER, assert_refused, runs_a_job};

const NAME: &str = "=a_1; \"b\" <ü> $(c) %n";

#[test]
#[ignore = "needs the lab"]
fn a_booking_keeps_its_name_through_every_change_also_inside_a_cluster() {
    let toml =
        format!("{SLOW_TIMER}[policy.xyz]\ngroups = ['bl1']\n[booking]\nadmin_groups = ['root']");
    let sudoers = include_str!("../../../../../examples/config/sudoers");
    let lab = Lab::builder()
        .nodes(3)
        .flurm_toml(&toml)
        .file("login", "/etc/sudoers.d/flurm", sudoers)
        .start();
    let (login, online) = (lab.login(), lab.online());
    let has_notes = !online.scontrol("--version").contains(" 22.05");
    login.ok("flurm-reserve -p beamline1 -w 'n[1-2]' --permanent --wait");

    let book = format!(
        "flurm-reserve -p beamline2 -n 1 --from beamline1 -d 2h --name '{NAME}' --note '-it \"is\" a=b'"
    );
    assert_eq!(login.run(&format!("{book} --wait")).stderr.contains("keeps no note"), !has_notes);
    assert_refused(&login.fails(&book), 1, &["already", "change"]);
    let change = |options: &str| login.ok(&format!("flurm-reserve change -b '{NAME}' {options}"));
    change("-n 2 -d 3h --wait");
    runs_a_job(&online, "beamline2", "n2");
    let job = online.occupy("-p beamline2 -w n2");
    change("-n 1 --until now+30m --note 'new, \"one\"'");
    login.wait_ok("flurm-status --all | grep '^n1 .* home'");
    let list = login.ok("flurm-reserve list");
    assert!(
        list.contains(&format!("{NAME}  n2")) && list.ends_with("new, \"one\"") == has_notes,
        "{list}"
    );
    job.release().completes();

    for format in ["csv", "ical"] {
        let again =
            login.ok(&format!("flurm-reserve list --{format} | flurm-reserve apply - --prune"));
        assert_eq!(again, "Nothing to do");
    }
    assert!(login.ok("flurm-reserve list --csv").contains("\n\"'=a_1; "));
    assert!(login.ok("flurm-status --all --html").contains("&lt;ü&gt;"));
    assert_eq!(
        login.user("bob").ok("flurm-reserve free -p xyz -d 1 | sed 's/ for .*:/:/'"),
        "1 free: n3"
    );

    let (alice, start, end) =
        (login.user("alice"), in_sheet(&login, "1 hour"), in_sheet(&login, "2 hours"));
    let rows = format!("name;feature;nodes;start;end\na;xyz;1;{start};{end}\n");
    alice.write(
        "/tmp/plan.csv",
        &format!("{rows}b;xyz;1;{start};{end}\nc;xyz;1;{start};3.4.\nd;beamline1;1;{start};{end}"),
    );
    let before = bookings(&lab);
    let refused = alice.fails("sudo flurm-reserve apply /tmp/plan.csv");
    assert_refused(
        &refused,
        2,
        &["line 3 (b): only 0", "line 4 (c): end", "line 5 (d): only an administrator"],
    );
    assert_eq!(bookings(&lab), before);
    assert_refused(
        &alice.fails("sudo flurm-reserve apply /etc/shadow"),
        2,
        &["permission denied", "as alice"],
    );
    assert_refused(&alice.fails("sudo flurm-reserve balance"), 1, &["administrator"]);
    alice.write("/tmp/plan.csv", &rows);
    assert!(
        alice
            .ok("cd /tmp && sudo flurm-reserve apply plan.csv --prune")
            .starts_with("add     a: n3")
    );
    for day in 2..6 {
        let [start, end] = [day, day + 1].map(|it| in_sheet(&login, &format!("{it} days")));
        login.write(
            "/tmp/next.csv",
            &format!("name;feature;nodes;start;end;from\nb;xyz;2;{start};{end};beamline1"),
        );
        login
            .ok("flurm-reserve apply /tmp/next.csv & flurm-reserve apply /tmp/next.csv && wait $!");
        assert_eq!(bookings(&lab)[1..], ["a n3", "b n[1-2]"]);
    }
}
