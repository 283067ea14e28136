//! Keeps slurmctld available on Kubernetes.

use std::error::Error;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use health_kube::{Options, WorkloadOptions};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Keeps slurmctld available on Kubernetes
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run one replica, in a pod or with the cluster that KUBECONFIG names
    Run(Box<Run>),
    /// Print the CustomResourceDefinitions
    Crd,
}

#[derive(Args)]
struct Run {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "[::]:8080")]
    listen: SocketAddr,
    /// Holds the leader's Lease and the node ledger [default: the pod's or the kubeconfig's]
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
    /// Watch only this namespace; may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_parser = namespace, value_delimiter = ',')]
    watch_namespace: Vec<String>,
    /// The leader's Lease; controllers that watch different namespaces each need their own
    #[arg(long, value_name = "NAME", default_value = "slurm-health-controller")]
    lease_name: String,
    /// A CSI driver whose detach cuts the old node off from a ReadWriteOnce volume; may be repeated
    #[arg(long, value_name = "DRIVER")]
    exclusive_driver: Vec<String>,
    /// Reconcile SlurmController resources, copying /slurmctld-guard from this image
    #[arg(long, value_name = "IMAGE", requires_all = ["priority_class", "placeholder_priority_class"])]
    guard_image: Option<String>,
    /// The PriorityClass of a SlurmController's slurmctld
    #[arg(long, value_name = "NAME", requires = "guard_image")]
    priority_class: Option<String>,
    /// The PriorityClass of its placeholders
    #[arg(long, value_name = "NAME", requires = "guard_image")]
    placeholder_priority_class: Option<String>,
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => run(*arguments),
        Command::Crd => print_crds(),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: Run) -> Result<(), Box<dyn Error>> {
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let log = match arguments.log_format {
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => log.boxed(),
    };
    // Only our own lines: the libraries' errors reach us, and are logged with what we were doing.
    let ours = Targets::new().with_target("health_kube", arguments.log_level);
    tracing_subscriber::registry().with(log).with(ours).init();

    let mut options = Options::new(arguments.listen);
    options.namespace = arguments.namespace;
    options.watch_namespaces = arguments.watch_namespace;
    options.lease_name = arguments.lease_name;
    options.exclusive_drivers = arguments.exclusive_driver;
    let classes = arguments.priority_class.zip(arguments.placeholder_priority_class);
    options.workloads = (arguments.guard_image.zip(classes))
        .map(|(image, (high, low))| WorkloadOptions::new(image, high, low));
    Ok(health_kube::run(options)?)
}

fn print_crds() -> Result<(), Box<dyn Error>> {
    Ok(io::stdout().write_all(health_kube::crds()?.as_bytes())?)
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let valid = (1..=63).contains(&name.len()) && name.bytes().all(allowed);
    valid.then(|| name.to_owned()).ok_or("a namespace has 1 to 63 of a-z, 0-9 and '-'")
}
