//! A damaged config is read, or refused with a next step.

use std::fs;

use ralph::project::Config;

use super::{Sample, assert_helpful, fuzz};

#[test]
fn a_config_is_read_or_refused_with_help() {
    let demo = include_str!("../../../assets/demo/project/config.json");
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(".ralph")).unwrap();
    fuzz(
        "config",
        500,
        vec![Sample::new("demo.json", demo)],
        |sample, _| {
            fs::write(folder.path().join(Config::PATH), &sample.bytes).unwrap();
            if let Err(error) = Config::load(folder.path()) {
                assert_helpful(&error);
            }
        },
    );
}
