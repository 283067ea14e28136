//! Books nodes, wakes them, and waits until they take jobs. As root: `book beamline1 'n[1-4]' 2h`

use flurm_site::booking::{End, Request, Wanted};
use flurm_site::{Site, hostlist};

fn book(arguments: &[String]) -> Result<(), Box<dyn std::error::Error>> {
    let [feature, nodes, length] = arguments else { Err("usage: book FEATURE HOSTLIST LENGTH")? };
    let nodes = Wanted::Named(hostlist::expand(nodes)?);
    let request = Request::new(feature.parse()?, nodes, End::After(length.parse()?));

    let site = Site::load()?;
    let bookings = site.bookings()?;
    let plan = bookings.book(&request)?;
    plan.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    plan.loans.iter().for_each(|(it, _)| println!("{} goes to {} at {}", it.node, it.to, it.start));
    Ok(bookings.wait(&plan.goals)?)
}

fn main() {
    if let Err(error) = book(&Vec::from_iter(std::env::args().skip(1))) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
