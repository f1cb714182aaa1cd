//! What a tool returns, masked and cut to a size that suits a model's context.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::scan::Mask;
use crate::text;

const MAX_BYTES: usize = 32_000;
/// Leaves room for JSON's escapes.
const MAX_TEXT: usize = 24_000;
/// Ever tighter limits on the bytes of a string and the entries of a list or an object.
const CUTS: [(usize, usize); 8] = [
    (MAX_TEXT, 500),
    (8_000, 200),
    (2_000, 100),
    (500, 50),
    (500, 25),
    (300, 12),
    (200, 4),
    (100, 1),
];
/// Cutting an object that is a record, and not a table, would hide fields such as `passed`.
const MIN_FIELDS: usize = 32;

#[derive(Default, Serialize, JsonSchema)]
pub struct Answer {
    /// What the command prints with --json.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Map<String, Value>>,
    /// What it prints, if it has no JSON form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Its warnings and notes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<String>,
    /// Long texts lost their middle, or long lists their end.
    pub is_cut: bool,
}

impl Answer {
    pub fn fit_to_send(self, mask: &Mask) -> Value {
        // Some secrets are known only by the key beside them, and others only without JSON's escapes.
        let whole = json!(self);
        let masked = serde_json::from_str(&mask.text(&whole.to_string()));
        let mut answer = masked.unwrap_or(whole);
        text::map_strings(&mut answer, &|it| mask.text(&text::plain(it)).into());
        for (bytes, entries) in CUTS {
            if answer.to_string().len() <= MAX_BYTES {
                return answer;
            }
            cut(&mut answer, bytes, entries);
            answer["is_cut"] = true.into();
        }
        match answer.to_string() {
            json if json.len() <= MAX_BYTES => answer,
            json => json!({"text": shorten(&json, MAX_BYTES / 4), "is_cut": true}),
        }
    }
}

/// Masks first, since half a secret is no longer recognised.
pub fn safe_text(text: &str, mask: &Mask) -> String {
    shorten(&mask.text(&text::plain(text)), MAX_TEXT)
}

fn cut(value: &mut Value, bytes: usize, entries: usize) {
    match value {
        Value::String(text) => *text = shorten(text, bytes),
        Value::Array(items) => {
            items.truncate(entries);
            items.iter_mut().for_each(|item| cut(item, bytes, entries));
        }
        Value::Object(fields) => {
            let kept = std::mem::take(fields).into_iter();
            *fields = kept.take(entries.max(MIN_FIELDS)).collect();
            fields.values_mut().for_each(|it| cut(it, bytes, entries));
        }
        _ => {}
    }
}

/// Keeps both ends, since a command says first what it did and last how that went.
fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(bytes / 4);
    let tail = text.ceil_char_boundary(text.len() - (bytes - head));
    format!("{} […] {}", &text[..head], &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(result: Value) -> Value {
        let answer = Answer {
            result: result.as_object().cloned(),
            ..Answer::default()
        };
        answer.fit_to_send(&Mask::new(["known \"value\""]))
    }

    #[test]
    fn every_shape_is_bounded() {
        let table = |value: Value, size| -> Value {
            let fields = (0..size).map(|key| (format!("key{key}"), value.clone()));
            fields.collect()
        };
        let shapes = [
            json!("é\"".repeat(40_000)),
            json!(vec![json!({"file": "x".repeat(90)}); 1000]),
            table(json!(1), 9000),
            table(table(table(json!(1), 20), 20), 20),
            json!({"k".repeat(50_000): 1}),
        ];
        for (number, shape) in shapes.into_iter().enumerate() {
            let answer = sent(json!({"found": shape, "passed": false}));
            assert!(answer.to_string().len() <= MAX_BYTES, "{number}");
            assert_eq!(answer["is_cut"], true);
            assert!(number > 2 || answer["result"]["passed"] == false);
        }
    }

    #[test]
    fn a_small_answer_loses_only_secrets_and_control_codes() {
        assert_eq!(
            sent(json!({"lines": ["a \u{1b}[31mknown \"value\"", 2]})),
            json!({"result": {"lines": ["a [REDACTED]", 2]}, "is_cut": false})
        );
    }
}
