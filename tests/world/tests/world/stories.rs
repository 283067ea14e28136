//! What the agent does when nothing gets in its way. `FLURM_BLESS=1` rewrites the golden journals.

use std::{env, fs};

use flurm_world::Event::{DropPartition, Lend};
use flurm_world::{Release, Story};

fn keeps_its_golden_journal(story: &Story) {
    let path = format!("{}/golden/{}.txt", env!("CARGO_MANIFEST_DIR"), story.name);
    let journal = story.begin(Release::V24_11).with_journal().run(&[]).unwrap().journal();
    if env::var_os("FLURM_BLESS").is_some() {
        fs::write(&path, &journal).unwrap();
    }
    assert!(journal == fs::read_to_string(&path).unwrap(), "{path} would now be:\n{journal}");
}

#[test]
fn each_kind_of_move_keeps_its_golden_journal() {
    // A return is the second half of its loan.
    let returns = [Story::RETURN.name, Story::STATIC_RETURN.name, Story::DISKLESS_RETURN.name];
    Story::ALL.iter().filter(|it| !returns.contains(&it.name)).for_each(keeps_its_golden_journal);
}

#[test]
fn a_node_that_its_borrower_puts_in_no_partition_goes_back_once() {
    for story in [Story::RETREAT, Story::DISKLESS_RETREAT] {
        let events = &[(10, Lend("xyz", 400)), (18, DropPartition("xyz"))];
        for release in Release::ALL {
            let world = Story { events, ..story.clone() }.begin(release).with_journal();
            let journal = world.run(&[]).unwrap().journal();
            assert_eq!(journal.matches("done: reboot").count(), 2, "{journal}");
        }
    }
}

#[test]
fn a_second_check_changes_nothing() {
    for (story, release) in Story::ALL.iter().flat_map(|it| Release::ALL.map(|on| (it, on))) {
        let start = story.begin(release);
        for mut world in [start.clone().until(150), start.run(&[]).unwrap()] {
            world.check();
            assert_eq!(world.check().writes, 0, "{} on {release:?}", story.name);
        }
    }
}

#[test]
fn an_idle_check_reads_slurm_twice_at_home_and_four_times_on_loan() {
    for release in Release::ALL {
        let mut start = Story::LOAN.begin(release);
        assert_eq!(start.check().slurm_reads, 2);
        assert_eq!(start.clone().until(150).check().slurm_reads, 4);
        for story in &Story::ALL {
            let check = story.begin(release).run(&[]).unwrap().check();
            assert_eq!(check.slurm_reads, 2, "{} on {release:?}", story.name);
        }
    }
}

#[test]
fn a_node_that_idles_or_waits_for_a_job_downloads_no_whole_list() {
    for story in [Story::LOAN, Story::STATIC, Story::DISKLESS] {
        for second in [5, 12, 150] {
            let check = story.begin(Release::V24_11).until(second).check();
            assert_eq!(check.downloads, 0, "{} at {second}", story.name);
        }
    }
}
