//! A controller outside the cluster, behind a proxy that can hold its deletes in flight.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::json;

use crate::{Site, wait_for};

type Held = Arc<Mutex<Vec<Vec<u8>>>>;

/// A controller whose DELETE requests reach the API server only when the scenario says so.
pub struct DeleteTap<'a> {
    site: &'a Site,
    controller: Child,
    held: Held,
}

impl<'a> DeleteTap<'a> {
    /// Runs the controller as a host process, with a kubeconfig that points at the proxy.
    pub fn start(site: &'a Site) -> Self {
        let dir = site.lab().dir();
        let held = Held::default();
        let address = spawn_proxy(dir, held.clone());
        let kubeconfig = site.control_dir().join("kubeconfig");
        let config = json!({
            "current-context": "tap",
            "clusters": [{"name": "tap", "cluster": {"server": format!("http://{address}")}}],
            "contexts": [{"name": "tap", "context": {"cluster": "tap", "namespace": site.namespace()}}],
        });
        fs::write(&kubeconfig, config.to_string()).expect("writing the kubeconfig");
        let log = File::create(dir.join(format!("log/{}-outside.log", site.namespace())));
        // The controller ends with its standard input, so it cannot outlive the scenario.
        let script = r#"KUBECONFIG=$1 "$0" run --listen 127.0.0.1:0 --watch-namespace "$2" &
                        read -r; kill $!; wait"#;
        let controller = (site.lab().command(&["run", "bash", "-c", script]))
            .args([dir.join("slurm-health-controller"), kubeconfig, site.namespace().into()])
            .stdin(Stdio::piped())
            .stderr(log.expect("creating the log"))
            .spawn()
            .expect("starting the controller");
        Self { site, controller, held }
    }

    /// Waits until the controller has sent a DELETE.
    pub fn await_delete(&self) -> Vec<u8> {
        wait_for("the controller sends a delete", || lock(&self.held).first().cloned())
    }

    /// Lets a held request arrive, and gives the status line of the answer.
    pub fn deliver(&self, request: &[u8]) -> String {
        let mut api = UnixStream::connect(self.site.lab().dir().join("api.sock")).expect("connect");
        api.write_all(request).expect("delivering the request");
        let mut status = [0; "HTTP/1.1 200".len()];
        api.read_exact(&mut status).expect("reading the answer");
        String::from_utf8_lossy(&status).into_owned()
    }
}

impl Drop for DeleteTap<'_> {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        let _ = self.controller.wait();
    }
}

fn lock(held: &Held) -> MutexGuard<'_, Vec<Vec<u8>>> {
    held.lock().expect("no proxy thread panics")
}

fn spawn_proxy(lab: &Path, held: Held) -> SocketAddr {
    let pid = fs::read_to_string(lab.join("lab.pid")).expect("reading the lab's pid");
    let pid = pid.split(' ').next().unwrap_or_default();
    let network = File::open(format!("/proc/{pid}/ns/net")).expect("opening the lab's network");
    // A thread of its own enters the lab's network. The socket stays there.
    let bind = move || {
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        TcpListener::bind("127.0.0.1:0")
    };
    let listener = thread::spawn(bind).join().expect("no panic").expect("listening in the lab");
    let address = listener.local_addr().expect("a bound socket has an address");
    let socket = lab.join("api.sock");
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (socket, held) = (socket.clone(), held.clone());
            thread::spawn(move || relay(client, &socket, &held));
        }
    });
    address
}

fn relay(mut client: TcpStream, socket: &Path, held: &Held) -> io::Result<()> {
    let mut api = UnixStream::connect(socket)?;
    let (mut answers, mut back) = (api.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        let _ = io::copy(&mut answers, &mut back);
        back.shutdown(std::net::Shutdown::Both)
    });
    let mut buffer = [0; 16 * 1024];
    loop {
        let length = client.read(&mut buffer)?;
        let mut request = buffer[..length].to_vec();
        if request.is_empty() {
            return api.shutdown(std::net::Shutdown::Both);
        }
        if request.starts_with(b"DELETE ") {
            // The rest of the request is whatever comes until the client gives up.
            let _ = client.read_to_end(&mut request);
            lock(held).push(request);
            continue;
        }
        api.write_all(&request)?;
    }
}
