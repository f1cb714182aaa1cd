use std::path::Path;

use fastrand::Rng;
use ralph::backlog::{Backlog, Mark, Task};

use super::parse;

/// Tasks in which `«old|new»` is what a tick changes, `@` is a number and `¤` is any text.
struct Shape {
    name: &'static str,
    /// Starts with a task that is done, which sets the file's style.
    head: &'static str,
    tasks: &'static [&'static str],
    tail: &'static str,
}

const SHAPES: &[Shape] = &[
    Shape {
        name: "prd.json",
        head: "{\"userStories\": [ // \"passes\": false ¤\n  {\"title\": \"0\", \"passes\": true}",
        tasks: &[
            ",\n  {\"title\": \"T@ ¤\", \"passes\" :«false|true», \"status\": \"open\"}",
            ",{\"title\":\"T@\",\"steps\":[{\"text\":\"¤\",\"passes\":false}]«|,\"passes\":true»}",
            ",\n\t{\n\t\t\"title\": \"T@ ¤\"«|,\n\t\t\"passes\": true»\n\t}",
            ", {\"passes\": «\"skipped\"|true», \"title\": \"T@ \\\"passes\\\": false\"}",
            ", {\"completed\": «null|true», \"title\": \"T@\",}",
        ],
        tail: "\n]}",
    },
    Shape {
        name: "prd.json",
        head: "{\"stories\": [{\"title\": \"0\", \"Status\": \"Passed\"}",
        tasks: &[
            ",\n{\"title\": \"T@ ¤\", \"Status\": \"«in_progress|Passed»\"}",
            ",\n{\"title\": \"T@ ¤\"«|, \"Status\": \"Passed\"»}",
            ",\n{\"title\": \"T@\", \"Status\": «null|\"Passed\"»}",
        ],
        tail: "]}\n",
    },
    Shape {
        name: "tasks.yaml",
        head: "base: &base {completed: &no false}\ntasks: # ¤\n  - {title: zero, completed: true}\n",
        tasks: &[
            "  - title: T@ ¤\n    completed: «false|true» # not yet\n",
            "  - title: T@\n    completed: «No|Yes»\n",
            "  - title: T@\n    completed:«| true»\n    size: 1\n",
            "  - title: T@ # ¤\n«|    completed: true\n»",
            "  - title: T@\n    description: |\n      completed: false ¤\n\n      # text\n«|    completed: true\n»\n  # next\n",
            "  - title: T@\n    steps:\n    - ¤\n    - 'b\n      c'\n«|    completed: true\n»",
            "  -\n      title: T@\n      steps: [\n        a, # ¤\n      ]\n«|      completed: true\n»",
            "  - title: T@\n    notes:\n«|    completed: true\n»",
            "  - {title: \"T@ ¤\", steps: []«|, completed: true»}\n",
            "  -\ttitle: T@\n«|    completed: true\n»",
            "  - <<: *base\n    title: T@\n«|    completed: true\n»",
            "  - title: T@\n    completed: «*no|true»\n",
            "  - title: T@\n    status: '«TODO|DONE»'\n",
        ],
        tail: "",
    },
    Shape {
        name: "PRD.md",
        head: "# ¤\n\n- [X] Zero\n",
        tasks: &[
            "- [« |X»] T@ ¤ [ ]\n  - [ ] Part\n",
            "\n```\n- [ ] ¤\n```\n\n1. [«-|X»] T@\n",
            "* [«|X»] T@  \n",
        ],
        tail: "\nEnd ¤",
    },
    Shape {
        name: "PRD.md",
        head: "- [ ] ¤\n\n### US-0: Zero\n- [x] Part\n",
        tasks: &[
            "### US-@: ¤\n- [« |x»] One\n- [x] Two\n  - [« |x»] Three\n",
            "### US-@: T\n«|- [x] Done\n\n»Prose ¤\n",
            "### US-@: T\n«|- [x] Done\n»\nAcceptance criteria:\n- ¤\n",
            "\nUS-@: T\n---\n«|- [x] Done\n»\nProse\n\n## Other\n",
            "### US-@: T\n«|- [x] Done\n\n»Prose\n---\n",
            "### US-@: T\n«|- [x] Done\n\n»Notes\n=====\n",
            "### US-@: T\n«|  - [x] Done\n\n»  Notes\n=====\n",
            "\n#US-@: T\n---\n«|- [x] Done\n»\n",
            "### US-@: T\n«|- [x] Done\n»\n    # A comment in code\n",
            "### [« |x»] US-@: T\n- [ ] Part\n",
        ],
        tail: "",
    },
    Shape {
        name: "plan.md",
        head: "¤\n\n```json\n{\"description\": \"0\", \"passes\": true}\n```\n",
        tasks: &[
            "\n```json\n[{\"description\": \"T@ ¤\", \"passes\": «false|true»}]\n```\n",
            "\n1. ¤\n   ```json\n   {\n     \"title\": \"T@\",\n     \"acceptanceCriteria\": []«|,\n     \"passes\": true»\n   }\n   ```\n",
        ],
        tail: "",
    },
];

/// Stands for bytes that are no text in the file's encoding.
const STRAY: char = '\u{e000}';

fn choose(template: &str, ticked: bool) -> String {
    let parts = template.split(['«', '»']).enumerate();
    let chosen = parts.map(|(index, part)| match part.split_once('|') {
        Some((old, new)) if index % 2 == 1 => {
            if ticked {
                new
            } else {
                old
            }
        }
        _ => part,
    });
    chosen.collect()
}

fn encode(text: &str, encoding: u8, stray: &[u8]) -> Vec<u8> {
    let with_bom = format!("\u{feff}{text}");
    let units = with_bom
        .encode_utf16()
        .map(|unit| if unit == STRAY as u16 { 0xdc00 } else { unit });
    let utf8 = |text: &str| {
        text.split(STRAY)
            .map(str::as_bytes)
            .collect::<Vec<_>>()
            .join(stray)
    };
    match encoding {
        0 => utf8(text),
        1 => utf8(&with_bom),
        2 => units.flat_map(u16::to_le_bytes).collect(),
        _ => units.flat_map(u16::to_be_bytes).collect(),
    }
}

fn generate(rng: &mut Rng, shape: &Shape) -> Vec<String> {
    let fillers = [
        "plain",
        "café",
        "茶 🍵",
        "a\u{fffd}b",
        "a\u{e000}b\u{e000}\u{e000}",
    ];
    let mut parts = vec![shape.head.to_owned()];
    for number in 1..rng.usize(2..8) {
        parts.push(
            rng.choice(shape.tasks)
                .unwrap()
                .replace('@', &number.to_string()),
        );
    }
    parts.push(shape.tail.into());
    parts
        .iter()
        .map(|part| part.replace('¤', rng.choice(fillers).unwrap()))
        .collect()
}

#[test]
fn a_tick_changes_exactly_the_expected_bytes() {
    for seed in 0..900 {
        let mut rng = Rng::with_seed(seed);
        let shape = &SHAPES[seed as usize % SHAPES.len()];
        let parts = generate(&mut rng, shape);
        let chosen: Vec<usize> = (0..parts.len() - 1).filter(|_| rng.bool()).collect();
        let (encoding, line_break) = (rng.u8(0..4), rng.choice(["\n", "\r\n"]).unwrap());
        let stray = rng
            .choice([&b"\x93"[..], b"\xe9", b"\xe2\x82", b"\xf0\x9f\x8d"])
            .unwrap();
        let ends_bare = rng.bool();
        let file = |ticked: &[usize]| {
            let parts = parts
                .iter()
                .enumerate()
                .map(|(task, part)| choose(part, ticked.contains(&task)));
            let text: String = parts.collect();
            let text = if ends_bare {
                text.trim_end_matches('\n')
            } else {
                &text
            };
            encode(&text.replace('\n', line_break), encoding, stray)
        };
        let read = |bytes| {
            Backlog::parse(Path::new(shape.name), bytes)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
        };

        let before = read(file(&[]));
        assert_eq!(before.tasks.len(), parts.len() - 1, "seed {seed}");
        assert_eq!(before.ticked([]), before.bytes());
        let ticked = before.ticked(chosen.iter().rev().chain(&chosen).copied());
        assert_eq!(
            ticked.escape_ascii().to_string(),
            file(&chosen).escape_ascii().to_string(),
            "seed {seed}"
        );

        let after = read(ticked);
        assert_eq!(after.ticked(chosen.clone()), after.bytes(), "seed {seed}");
        assert_only_marks_differ(&before, &after, &chosen);
    }
}

#[track_caller]
pub fn assert_only_marks_differ(before: &Backlog, after: &Backlog, ticked: &[usize]) {
    let text = String::from_utf8_lossy(before.bytes());
    assert_eq!(before.tasks.len(), after.tasks.len(), "{text}");
    for (index, (old, new)) in before.tasks.iter().zip(&after.tasks).enumerate() {
        let mark = if ticked.contains(&index) {
            Mark::Done
        } else {
            old.mark
        };
        assert_eq!(
            *new,
            Task {
                mark,
                line: new.line,
                ..old.clone()
            },
            "{text}"
        );
    }
}

/// Files of every shape, each with its name.
pub fn samples() -> Vec<(&'static str, String)> {
    let mut rng = Rng::with_seed(0);
    let shapes = SHAPES.iter().cycle().take(4 * SHAPES.len());
    let text = |shape| choose(&generate(&mut rng, shape).concat(), false);
    shapes
        .clone()
        .map(|it| it.name)
        .zip(shapes.map(text))
        .collect()
}

#[test]
fn a_file_without_markers_gets_its_formats_usual_one() {
    let ticked = |name, text| String::from_utf8(parse(name, text).ticked([0])).unwrap();
    assert_eq!(
        ticked("t.yaml", "- title: A"),
        "- title: A\n  completed: true"
    );
    assert_eq!(
        ticked("p.json", r#"[{"title": "A"}]"#),
        r#"[{"title": "A", "passes": true}]"#
    );
    assert_eq!(
        ticked("t.yaml", "- {title: A, status: Open}"),
        "- {title: A, status: Done}"
    );
}

#[test]
fn a_key_that_needs_quotes_is_not_copied() {
    let backlog = parse("t.yaml", "- {title: A, 'done: ': true}\n- title: B\n");
    assert!(backlog.ticked([1]).ends_with(b"- title: B\n  done: true\n"));
}
