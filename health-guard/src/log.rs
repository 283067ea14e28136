//! Messages go through a thread, so that a full stderr pipe cannot hold up the watchdog.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

enum Entry {
    Line(String),
    Flush(Sender<()>),
}

static WRITER: LazyLock<Sender<Entry>> = LazyLock::new(|| {
    let (sender, entries) = mpsc::channel();
    thread::spawn(move || {
        for entry in entries {
            match entry {
                Entry::Line(line) => _ = io::stderr().write_all(line.as_bytes()),
                Entry::Flush(done) => _ = done.send(()),
            }
        }
    });
    sender
});

/// Writes a line to stderr, without ever blocking.
pub fn note(message: impl AsRef<str>) {
    _ = WRITER.send(Entry::Line(format!("slurmctld-guard: {}\n", message.as_ref())));
}

/// Gives the last messages a moment to get out.
pub fn flush() {
    let (done, written) = mpsc::channel();
    _ = WRITER.send(Entry::Flush(done));
    _ = written.recv_timeout(Duration::from_secs(2));
}
