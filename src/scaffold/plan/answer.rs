//! Finds the JSON in an agent's answer.

/// `answer` without the prose or the code fence that a model may put around its JSON.
pub fn json_in(answer: &str) -> &str {
    let opens = |text: &str| text.trim_start().starts_with(['{', '[']);
    let answer = answer.trim();
    // JSON has no line break inside a string, so a fence at the start of a line is outside it.
    let fences = answer.match_indices("```").map(|(at, _)| at);
    let fences: Vec<_> = fences
        .filter(|&at| at == 0 || answer[..at].ends_with('\n'))
        .collect();
    let blocks = fences.chunks(2).filter_map(|pair| {
        let block = &answer[pair[0]..pair.get(1).copied().unwrap_or(answer.len())];
        Some(block.split_once('\n')?.1.trim())
    });
    if let Some(block) = blocks.filter(|it| opens(it)).max_by_key(|it| it.len()) {
        return block;
    }
    let on_own_line = || answer.find("\n{").or(answer.find("\n[")).map(|at| at + 1);
    let start = (opens(answer).then_some(0))
        .or_else(on_own_line)
        .or(answer.find('{'));
    let rest = &answer[start.unwrap_or(0)..];
    rest.rfind(['}', ']']).map_or(rest, |end| &rest[..=end])
}

#[cfg(test)]
mod tests {
    use super::json_in;

    #[test]
    fn json_is_found_in_prose_and_fences() {
        let json = r#"{"tasks": [{"title": "Quote ```sh blocks```"}]}"#;
        for (before, after) in [
            ("", ""),
            ("Here it is: ", " Done."),
            ("`f() {}` is a stub.\n", "\nThat is all."),
            ("```json\n", "\n```"),
            (
                "It returns:\n```\n{}\n```\nPlan:\n```json\n",
                "\n```\nSee {x}.",
            ),
        ] {
            assert_eq!(json_in(&format!("{before}{json}{after}")), json);
        }
    }
}
