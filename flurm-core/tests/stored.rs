//! What a release has left on a node or in Slurm must mean the same to every later one. Never edit
//! a file in `golden/`: add one for the next version.

use flurm_core::agent::State;
use flurm_core::config::{Config, Source};
use flurm_core::trigger::{self, Trigger};
use flurm_core::{ClusterId, Timestamp};

#[test]
fn triggers_keep_their_names() {
    let ini = b"[offline]\ncluster=a\nserver=a\nfeatures=main\n\
                [online]\ncluster=b\nserver=b\nfeatures=beam,beam_2\n";
    let config = Config::parse(Source::new("clusters.ini", ini), None).unwrap();
    let [offline, online]: [ClusterId; 2] = ["offline", "online"].map(|id| id.parse().unwrap());
    let [main, beam] = ["main", "beam_2"].map(|feature| feature.parse().unwrap());
    let (node, now) = ("n2".parse().unwrap(), Timestamp::from_epoch(1_804_118_400));

    let asking = [0, 11].map(|index| trigger::name(&offline, &beam, now.utc().naive_utc(), index));
    let back = trigger::return_reservation(&online, &node, &main, now, now);
    assert_eq!(
        format!("{}\n{}\n", asking.join("\n"), back.name),
        include_str!("golden/triggers.txt")
    );

    for name in asking {
        assert_eq!(*trigger::destination(&name, &config).unwrap().feature, beam);
    }
    assert!(trigger::is_return(&Trigger::read(&back, &config).unwrap()));
}

#[test]
fn every_state_of_version_1_opens_and_is_written_back_as_it_was() {
    let end = Some(Timestamp::from_epoch(1_804_125_600));
    for (name, phase, place, until) in [
        ("home", "resting", "main", None),
        ("leaving", "leaving", "main", None),
        ("arriving", "arriving", "beam", None),
        ("lent", "resting", "beam", end),
        ("returning", "leaving", "beam", end),
        ("failed", "arriving", "main", None),
    ] {
        let path = format!("{}/tests/golden/state-v1/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let golden = std::fs::read_to_string(path).unwrap();
        let state = State::decode(golden.as_bytes()).unwrap();
        let stay = state.stay();
        assert_eq!(
            (state.phase_name(), stay.place().as_str(), stay.until()),
            (phase, place, until)
        );
        assert_eq!(state.failure().is_some(), name == "failed");
        assert_eq!(String::from_utf8(state.encode()).unwrap(), golden, "{name}");
    }
}
