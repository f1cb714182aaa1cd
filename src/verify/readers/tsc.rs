//! The TypeScript compiler, with and without `--pretty`.

use super::text::Place;
use super::{Reader, Sink};

const TOOL: &str = "tsc";

/// The parser's common errors. With one of them anywhere, tsc checks no types at all.
const SYNTAX_ERRORS: &[u32] = &[
    1002, 1003, 1005, 1010, 1011, 1068, 1109, 1110, 1126, 1127, 1128, 1129, 1130, 1131, 1134, 1135,
    1136, 1137, 1138, 1144, 1146, 1160, 1161, 1180, 1181, 1185, 1381, 1382, 1434, 1435, 1472,
    17002, 17008,
];

pub struct Tsc;

impl Reader for Tsc {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some((start, rest)) = line
            .split_once("error TS")
            .filter(|_| !line.starts_with(' '))
        else {
            return false;
        };
        let Some((Ok(code), message)) = rest
            .split_once(": ")
            .map(|(code, rest)| (code.parse::<u32>(), rest))
        else {
            return false;
        };
        let Some(place) = place(start) else {
            return false;
        };
        if place.file.is_empty() || place.file.ends_with(".json") {
            sink.problem(TOOL, "tsc could not load the project");
        } else if SYNTAX_ERRORS.contains(&code) {
            sink.problem(TOOL, "a syntax error kept tsc from checking types");
        }
        sink.report(sink.finding(TOOL, place, &format!("TS{code}"), message));
        true
    }
}

/// Reads `a.ts(3,7): `, `a.ts:3:7 - ` or nothing at all.
fn place(start: &str) -> Option<Place<'_>> {
    if start.is_empty() {
        return Some(Place::default());
    }
    let Some(start) = start.strip_suffix("): ") else {
        return Place::split(start).map(|(place, _)| place);
    };
    let (file, position) = start.rsplit_once('(')?;
    let (line, column) = position.split_once(',')?;
    Some(Place {
        file,
        line: line.parse().ok()?,
        column: column.parse().ok()?,
    })
}
