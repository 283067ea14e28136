//! The command line of `flurm-reserve`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use flurm_site::booking::{Constraint, GresWish};
use flurm_site::{InvalidSpan, Span};

use crate::config_dir::ConfigDirArgument;

const EXAMPLES: &str = "\
Examples:
  flurm-reserve -p beamline1 -n 4 -d 3                         four nodes for three days
  flurm-reserve -p beamline1 -n 2 -d 8h --ready-by 'tomorrow 08:00' --gres gpu:2
  flurm-reserve -p beamline1 -w 'n[01-04]' --permanent --wait
  flurm-reserve list
  flurm-reserve extend -p beamline1 -d 6h
  flurm-reserve return -w 'n[03-04]' --wait
  flurm-reserve apply beamtime.csv --dry-run

A TIME is like 2027-03-04T08:00, 2027-03-04T08:00+01:00, 'tomorrow 08:00', 08:00 or now+2h.
Without an offset it is in this host's time zone, whatever TZ says.

Exit status: 0 done, 1 failed, 2 bad usage or config.";

/// Borrow compute nodes from another Slurm cluster, and manage the loans
#[derive(Debug, Parser)]
#[command(name = "flurm-reserve", version, after_help = EXAMPLES)]
#[command(subcommand_negates_reqs = true, arg_required_else_help = true)]
#[command(override_usage = "\
flurm-reserve -p FEATURE (-n COUNT | -w HOSTLIST) (-d LENGTH | --until TIME | --permanent) [OPTIONS]
       flurm-reserve COMMAND [-w HOSTLIST] [-p FEATURE] [-b BOOKING] [OPTIONS]")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) book: Book,
    #[command(flatten)]
    pub(super) options: Options,
    #[command(flatten)]
    pub(super) config_dir: ConfigDirArgument,
}

#[derive(Debug, Args)]
pub(super) struct Options {
    /// Wait until the nodes take jobs, and show their progress
    #[arg(long, global = true)]
    pub(super) wait: bool,
    /// Stop waiting after this long, and fail; the booking stands
    #[arg(long, global = true, value_name = "LENGTH")]
    pub(super) timeout: Option<Span>,
    /// Show what would be done, and do nothing
    #[arg(long, global = true)]
    pub(super) dry_run: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// Pass over max_nodes, max_duration and min_nodes (administrators only)
    #[arg(long, global = true)]
    pub(super) ignore_limits: bool,
}

#[derive(Debug, Default, PartialEq, Args)]
#[command(group(ArgGroup::new("which").required(true)), group(ArgGroup::new("end").required(true)))]
pub(super) struct Book {
    /// The feature that gets the nodes, which is usually also its partition
    #[arg(short = 'p', long, visible_alias = "partition", required = true)]
    pub(super) feature: Option<String>,
    /// The cluster that has the feature, as a check
    #[arg(short, long)]
    pub(super) cluster: Option<String>,
    /// How many nodes: those that are free soonest
    #[arg(short = 'n', long, group = "which", value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) count: Option<u16>,
    /// Which nodes, wherever they are
    #[arg(short = 'w', long, group = "which", value_name = "HOSTLIST")]
    pub(super) nodelist: Option<String>,
    /// Let -w take a node that is lent, which ends that loan at the start of this one
    #[arg(long, conflicts_with = "count")]
    pub(super) cut_short: bool,
    /// The cluster or feature that -n takes from [default: the first other cluster]
    #[arg(long, value_name = "NAME", conflicts_with = "nodelist")]
    pub(super) from: Option<String>,
    /// For how long: 3 (days), 90m, 8h or 2-12:00:00
    #[arg(short, long, group = "end", value_name = "LENGTH", value_parser = length)]
    pub(super) duration: Option<Span>,
    /// When the loan ends
    #[arg(long, group = "end", value_name = "TIME")]
    pub(super) until: Option<String>,
    /// Move the nodes for good
    #[arg(long, group = "end")]
    pub(super) permanent: bool,
    #[command(flatten)]
    pub(super) start: Beginning,
    #[command(flatten)]
    pub(super) hardware: Hardware,
    /// What to call the booking
    #[arg(long)]
    pub(super) name: Option<String>,
    /// A line to keep with the booking
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) note: Option<String>,
}

#[derive(Debug, Default, PartialEq, Args)]
pub(super) struct Beginning {
    /// When the nodes begin to move
    #[arg(long, value_name = "TIME")]
    pub(super) start: Option<String>,
    /// When the nodes must take jobs; refused if they cannot
    #[arg(long, value_name = "TIME", conflicts_with = "start")]
    pub(super) ready_by: Option<String>,
}

#[derive(Debug, Default, PartialEq, Args)]
pub(super) struct Hardware {
    /// Only nodes with these features: a, 'a&b' or 'a|b'
    #[arg(short = 'C', long, value_name = "FEATURES")]
    pub(super) constraint: Option<Constraint>,
    /// Only nodes with these generic resources: gpu, gpu:2 or gpu:a100:2
    #[arg(long, value_delimiter = ',')]
    pub(super) gres: Vec<GresWish>,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Show the loans that are booked or under way
    #[command(mut_group("Which", |group| group.required(false)))]
    #[command(after_help = "Example:\n  flurm-reserve list -p beamline1")]
    List(List),
    /// Make the bookings match a schedule in CSV or iCalendar
    ///
    /// CSV has the columns name, feature, nodes (a count or a hostlist), start and end. An event has the name as its title, the feature as its location, and a line such as "nodes: 4" in its description.
    #[command(after_help = "Example:\n  flurm-reserve apply beamtime.csv --prune --dry-run")]
    Apply(Apply),
    /// Grow, shrink, shorten or shift a booking, or replace some of its nodes
    #[command(after_help = "Example:\n  flurm-reserve change -b run42 -n 6 --shift 2h")]
    Change(Change),
    /// Say how many nodes are free for a time, or when -n of them next will be
    #[command(after_help = "Example:\n  flurm-reserve free -p beamline1 -n 8 -d 2")]
    Free(Free),
    /// Make loans end later
    #[command(
        after_help = "Example:\n  flurm-reserve extend -p beamline1 --until 'tomorrow 08:00'"
    )]
    Extend(Extend),
    /// Send nodes home now; their jobs finish first
    #[command(after_help = "Example:\n  flurm-reserve return -w 'n[03-04]' --wait")]
    Return(Which),
    /// Turn loans into permanent moves
    #[command(after_help = "Example:\n  flurm-reserve keep -w n01")]
    Keep(Which),
    /// Call a booking off; nodes that have left come home
    #[command(after_help = "Example:\n  flurm-reserve cancel -b run42")]
    Cancel(Which),
    /// Book sound nodes in place of booked ones that cannot go
    ///
    /// Without -w, -p or -b, it sees to every booking that was made with -n.
    #[command(mut_group("Which", |group| group.required(false)))]
    #[command(after_help = "Example:\n  flurm-reserve replace -w n02")]
    Replace(Which),
    /// Wait until nodes take jobs where they are going
    #[command(
        after_help = "Example:\n  flurm-reserve wait -p beamline1 --timeout 30m && sbatch scan.sh"
    )]
    Wait(Wait),
    /// Heal bookings, let queues draw nodes, and tell what has happened; a timer runs this
    #[command(after_help = "Example:\n  flurm-reserve balance --dry-run")]
    Balance,
    /// Add up the node-hours that were lent, on the host that runs balance
    #[command(
        after_help = "Example:\n  flurm-reserve usage --start 2027-01-01 --until 2027-07-01 --by feature"
    )]
    Usage(Usage),
}

#[derive(Debug, Args)]
pub(super) struct List {
    #[command(flatten)]
    pub(super) which: Which,
    /// Print CSV, which apply reads
    #[arg(long, conflicts_with = "json")]
    pub(super) csv: bool,
    /// Print iCalendar, which apply reads
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    pub(super) ical: bool,
}

#[derive(Debug, Args)]
pub(super) struct Apply {
    /// The schedule, or - for standard input
    pub(super) file: PathBuf,
    /// Cancel the bookings that have names, and are not in the file
    #[arg(long)]
    pub(super) prune: bool,
    /// Cancel only those of this feature
    #[arg(short = 'p', long, visible_alias = "partition", requires = "prune")]
    pub(super) feature: Option<String>,
    /// Have the nodes take jobs at each start, and not only begin to move
    #[arg(long)]
    pub(super) ready: bool,
    /// The cluster or feature that a count takes from [default: the first other cluster]
    #[arg(long, value_name = "NAME")]
    pub(super) from: Option<String>,
    /// How to read a date such as 03/04/2027
    #[arg(long, value_name = "ORDER")]
    pub(super) dates: Option<Dates>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum Dates {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
    /// Year first, also with two digits
    Ymd,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true).args(["start", "ready_by"])))]
pub(super) struct Change {
    /// The booking, as list names it
    #[arg(short, long)]
    pub(super) booking: String,
    /// How many nodes it is to have
    #[arg(short = 'n', long, group = "what", value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) count: Option<u16>,
    /// Which nodes it is to have
    #[arg(short = 'w', long, group = "what", value_name = "HOSTLIST", conflicts_with = "count")]
    pub(super) nodelist: Option<String>,
    /// Put other nodes like them in place of these
    #[arg(long, group = "what", value_name = "HOSTLIST", conflicts_with = "nodelist")]
    pub(super) replace: Option<String>,
    #[command(flatten)]
    pub(super) start: Beginning,
    /// Its new length, from its start: 3 (days), 90m, 8h or 2-12:00:00
    #[arg(short, long, group = "what", value_name = "LENGTH", value_parser = length)]
    pub(super) duration: Option<Span>,
    /// Its new end
    #[arg(long, group = "what", value_name = "TIME", conflicts_with = "duration")]
    pub(super) until: Option<String>,
    /// Move its start and its end: 2h later, or -1d earlier
    #[arg(long, group = "what", value_name = "LENGTH", allow_hyphen_values = true, value_parser = shift)]
    #[arg(conflicts_with_all = ["start", "ready_by", "duration", "until"])]
    pub(super) shift: Option<i64>,
    /// Its new note; an empty one removes it
    #[arg(long, group = "what", value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) note: Option<String>,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("end").required(true)))]
pub(super) struct Free {
    /// The feature that would get the nodes
    #[arg(short = 'p', long, visible_alias = "partition")]
    pub(super) feature: String,
    /// Find the first time at which this many are free
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) count: Option<u16>,
    /// The cluster or feature to take from [default: the first other cluster]
    #[arg(long, value_name = "NAME")]
    pub(super) from: Option<String>,
    /// For how long: 3 (days), 90m, 8h or 2-12:00:00
    #[arg(short, long, group = "end", value_name = "LENGTH", value_parser = length)]
    pub(super) duration: Option<Span>,
    /// Until when
    #[arg(long, group = "end", value_name = "TIME")]
    pub(super) until: Option<String>,
    #[command(flatten)]
    pub(super) start: Beginning,
    #[command(flatten)]
    pub(super) hardware: Hardware,
}

#[derive(Debug, Args)]
pub(super) struct Usage {
    /// From when [default: as far back as the log goes]
    #[arg(long, value_name = "TIME")]
    pub(super) start: Option<String>,
    /// Until when [default: now]
    #[arg(long, value_name = "TIME")]
    pub(super) until: Option<String>,
    /// For how long before that: 30 (days) or 8h
    #[arg(short, long, value_name = "LENGTH", value_parser = length, conflicts_with = "start")]
    pub(super) duration: Option<Span>,
    /// Only the loans to this feature
    #[arg(short = 'p', long, visible_alias = "partition")]
    pub(super) feature: Option<String>,
    /// What to have a row for
    #[arg(long, value_delimiter = ',', default_value = "feature,booking,requester")]
    pub(super) by: Vec<By>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub(super) csv: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum By {
    Feature,
    Booking,
    Requester,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = true)]
pub(super) struct Which {
    /// The loans of these nodes
    #[arg(short = 'w', long, value_name = "HOSTLIST")]
    pub(super) nodelist: Option<String>,
    /// The loans to this feature
    #[arg(short = 'p', long, visible_alias = "partition")]
    pub(super) feature: Option<String>,
    /// The loans of this booking, as list names it, or of one reservation
    #[arg(short, long)]
    pub(super) booking: Option<String>,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("end").required(true)))]
pub(super) struct Extend {
    #[command(flatten)]
    pub(super) which: Which,
    /// By how much: 3 (days), 90m, 8h or 2-12:00:00
    #[arg(short, long, group = "end", value_name = "LENGTH", value_parser = length)]
    pub(super) duration: Option<Span>,
    /// The new end
    #[arg(long, group = "end", value_name = "TIME")]
    pub(super) until: Option<String>,
}

#[derive(Debug, Args)]
pub(super) struct Wait {
    #[command(flatten)]
    pub(super) which: Which,
    /// Wait until they are home again
    #[arg(long)]
    pub(super) home: bool,
}

fn length(text: &str) -> Result<Span, InvalidSpan> {
    let is_days = !text.trim().is_empty() && text.trim().bytes().all(|byte| byte.is_ascii_digit());
    if is_days { format!("{text}d").parse() } else { text.parse() }
}

/// In seconds.
fn shift(text: &str) -> Result<i64, InvalidSpan> {
    let seconds = |text| length(text).map(|span| i64::from(span.secs()));
    match text.strip_prefix('-') {
        Some(rest) => seconds(rest).map(|it| -it),
        None => seconds(text.trim_start_matches('+')),
    }
}
