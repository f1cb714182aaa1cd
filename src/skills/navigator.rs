//! deep-codebase-navigator

use anyhow::Result;
use serde_json::json;

use super::{Answer, Arguments, BuiltIn, Context, Declared};
use crate::codemap::{Index, Pace, Place};
use crate::text;

pub const SKILL: BuiltIn = BuiltIn {
    name: crate::codemap::SKILL,
    summary: "Finds where a name or a topic is defined and used",
    arguments: &[
        Declared::required("query", "A name, or a few words"),
        Declared::optional("limit", "The most definitions to show, and references").or("15"),
    ],
    is_for_agents: true,
    run,
};

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let (query, limit) = (arguments.text("query"), arguments.number("limit", 1..=400)?);
    let (repo, tree) = (context.repo()?, context.tree()?);
    let search = || {
        let index = Index::open(repo)?;
        let update = index.plan(&tree)?;
        index.apply(&update, Pace::Urgent, &context.cancel)?;
        let found = index.search(query, limit)?;
        anyhow::Ok((found, index.file_count()?, update.size()))
    };
    let (found, files, parsed) =
        search().or_else(|error| Index::discard_if_damaged(repo, error).and_then(|()| search()))?;

    let line = |it: &Place| text::one_line(&format!("{}:{}: {}", it.path, it.line, it.text));
    let mut parts = Vec::new();
    for (title, places) in [
        ("Definitions", &found.definitions),
        ("References", &found.references),
    ] {
        let lines: Vec<_> = places.iter().map(line).collect();
        parts.extend((!lines.is_empty()).then(|| format!("{title}:\n  {}", lines.join("\n  "))));
    }
    if found.has_more_references {
        parts.push("There are more references; raise `limit` to see them.".into());
    }
    if parts.is_empty() {
        let files = text::count(usize::try_from(files)?, "source file");
        parts.push(format!("Nothing in {files} matches {query:?}."));
    }
    let mut result = json!(found);
    result["files"] = json!(files);
    result["parsed"] = json!(parsed);
    Answer::new(true, parts.join("\n\n"), result)
}
