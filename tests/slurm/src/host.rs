//! One machine of a lab: its shell, its files and its power.

use crate::script::{Output, capture, lab_sh, must, quote, write_file};
use crate::wait::{deadline, wait_until};

const READ_BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";

/// A host of a lab, and the user whom commands run as: root, unless [`Host::user`] says otherwise.
#[derive(Debug, Clone)]
pub struct Host {
    lab: String,
    name: String,
    user: Option<String>,
}

/// What `lab.sh` calls a host: its name without the domain.
pub(crate) fn machine(host: &str) -> &str {
    host.split_once('.').map_or(host, |(machine, _)| machine)
}

impl Host {
    pub(crate) fn new(lab: &str, name: &str) -> Self {
        Self { lab: lab.to_owned(), name: name.to_owned(), user: None }
    }

    /// The host name, which is also a node's name in Slurm.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn machine(&self) -> &str {
        machine(&self.name)
    }

    /// The same host as another user: `alice`, who is in the group `bl1`, or `bob`.
    #[must_use]
    pub fn user(&self, user: &str) -> Self {
        Self { user: Some(user.to_owned()), ..self.clone() }
    }

    /// Runs a shell command, whatever comes of it. It fails while the host is down.
    pub fn run(&self, script: &str) -> Output {
        let mut command = lab_sh("exec", &self.lab);
        command.args([self.machine(), "timeout", "--verbose", "--kill-after=5"]);
        command.arg(deadline().as_secs().to_string());
        if let Some(user) = &self.user {
            command.args(["setpriv", "--reuid", user, "--regid", user]);
            command.args(["--init-groups", "--reset-env"]);
        }
        let user = self.user.as_deref().unwrap_or("root");
        capture(command.args(["sh", "-c", script]), format!("[{user}@{}]$ {script}", self.name))
    }

    /// Runs a shell command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.run(script).ok()
    }

    /// Runs a shell command that must fail by itself: not for being missing, hung or killed.
    #[track_caller]
    pub fn fails(&self, script: &str) -> Output {
        let output = self.run(script);
        assert!(matches!(output.code, Some(1..124)), "this should have been refused:\n{output}");
        output
    }

    /// Repeats a shell command until it succeeds.
    #[track_caller]
    pub fn wait_ok(&self, script: &str) {
        wait_until(&format!("`{script}` on {}", self.name), || self.run(script).succeeded());
    }

    /// Writes a file, making its directory. A text that starts with `#!` is made executable.
    #[track_caller]
    pub fn write(&self, path: &str, text: &str) {
        self.ok(&write_file(path, text));
    }

    /// The text of a file that must exist.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.ok(&format!("cat {}", quote(path)))
    }

    /// Differs after every boot.
    #[track_caller]
    pub fn boot_id(&self) -> String {
        self.ok(READ_BOOT_ID)
    }

    /// Reboots in good order, and waits for the end of the boot.
    #[track_caller]
    pub fn reboot(&self) {
        let before = self.boot_id();
        // The shutdown may kill the command that asked for it, so its exit code says nothing.
        self.run("systemctl reboot");
        self.wait_rebooted(&before);
    }

    /// Waits for the end of a boot other than the one with this id.
    #[track_caller]
    pub fn wait_rebooted(&self, old_boot_id: &str) {
        wait_until(&format!("{} to reboot", self.name), || {
            let id = self.run(READ_BOOT_ID);
            id.succeeded() && id.stdout != old_boot_id
        });
        must("wait", &self.lab, &[self.machine()]);
    }

    /// Kills every process at once. A container keeps what was written, synced or not.
    #[track_caller]
    pub fn power_off(&self) {
        must("stop", &self.lab, &[self.machine()]);
    }

    /// Powers on, and waits for the end of the boot.
    #[track_caller]
    pub fn power_on(&self) {
        self.switch_on();
        must("wait", &self.lab, &[self.machine()]);
    }

    /// Powers on, and does not wait.
    #[track_caller]
    pub fn switch_on(&self) {
        must("start", &self.lab, &[self.machine()]);
    }

    /// Whether the machine has power. It may still be booting.
    pub fn is_on(&self) -> bool {
        capture(lab_sh("is-on", &self.lab).arg(self.machine()), String::new()).succeeded()
    }

    /// Leaves no room on the disk, until `/filler` is removed.
    #[track_caller]
    pub fn fill_disk(&self) {
        must("fill", &self.lab, &[self.machine()]);
    }

    /// Runs a move check as the timer would, to its end. For checks that should not reboot.
    #[track_caller]
    pub fn check(&self) {
        // The first start may only join a check that looked before this call.
        self.ok("systemctl start flurm-check.service && systemctl start flurm-check.service");
    }

    /// Waits until the agent has nothing left to look at again, so that only the timer is due.
    #[track_caller]
    pub fn wait_idle(&self) {
        let busy =
            "--state=active,activating,deactivating 'flurm-alarm*' flurm-{check,wake}.service";
        self.wait_ok(&format!("bash -c \"! systemctl list-units -q {busy} | grep .\""));
    }

    /// Starts a move check as the timer would, without waiting for it.
    #[track_caller]
    pub fn start_check(&self) {
        self.ok("systemctl start --no-block flurm-check.service");
    }

    /// The lines of `flurm-status`.
    #[track_caller]
    pub fn status(&self) -> Vec<String> {
        self.ok("flurm-status").lines().map(str::to_owned).collect()
    }
}
