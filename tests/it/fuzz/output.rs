//! Whatever a failed check prints, it is read without a crash and never passes for a green one.

use std::fs;

use ralph::verify::baseline::compare;
use ralph::verify::excerpt::excerpt;
use ralph::verify::readers::{Before, Output, read_command};

use super::fuzz;

#[test]
fn any_output_of_a_failed_check_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let (root, log) = (folder.path(), folder.path().join("log"));
    let before = Before::now(root, root);
    fuzz("output", 1_500, Vec::new(), |sample, rng| {
        let (printed, report) = match sample.name.ends_with(".xml") {
            true => (&[][..], &sample.bytes[..]),
            false => (&sample.bytes[..], &[][..]),
        };
        fs::write(&log, printed).unwrap();
        fs::write(root.join("junit.xml"), report).unwrap();
        let output = Output {
            log: &log,
            scratch: &root.join("scratch"),
            root,
            dir: rng.choice(["", "", "web"]).unwrap(),
            before: &before,
            exit_code: rng
                .choice([Some(0), Some(1), Some(1), Some(2), None])
                .unwrap(),
            is_test: rng.u8(..4) > 0,
        };
        let commands = [
            "",
            "npm test",
            "make test",
            "ruff check && pytest -x && go test",
        ];
        let reading = read_command(&output, rng.choice(commands).unwrap()).unwrap();
        let regressions = compare(None, &reading, &[]).regressions;
        assert!(output.exit_code == Some(0) || !regressions.is_empty());
        assert!(compare(Some(&reading), &reading, &[]).lost.is_empty());
        assert!(reading.summary().len() < 200);

        let focus: Vec<_> = regressions.into_iter().map(|it| it.text).collect();
        let limit = rng.usize(..2000);
        assert!(excerpt(&log, root, &focus, limit).len() <= limit);
    });
}
