//! The body of a pull request. What tasks and agents wrote stands in code, where GitHub finds no
//! mention, link or closing word.

use crate::git::Logged;
use crate::report::{Report, code_span};
use crate::run::Landing;
use crate::text;
use crate::verify::fenced;

const BEGIN: &str = "<!-- ralph:begin -->";
const END: &str = "<!-- ralph:end -->";
/// GitHub takes 65,536 characters, and people add their own.
const BODY_LIMIT: usize = 50_000;

/// A task's commit.
pub struct Delivered {
    pub logged: Logged,
    pub landing: Landing,
}

/// `below` is the pull requests that this one builds on.
pub fn render(tasks: &[Delivered], below: &[u64], report: &Report) -> String {
    let mut parts = Vec::new();
    if !below.is_empty() {
        let numbers: Vec<_> = below.iter().map(|number| format!("#{number}")).collect();
        parts.push(format!(
            "Builds on {}. Merge that first.",
            numbers.join(", ")
        ));
    }
    let closed = tasks.iter().filter_map(|task| task.landing.closes.as_ref());
    parts.extend(closed.map(|issue| format!("Closes {issue}")));
    let mut length: usize = parts.iter().map(|part| part.len() + 2).sum();
    for (index, task) in tasks.iter().enumerate() {
        let section = section(task, report);
        length += section.len() + 2;
        if length > BODY_LIMIT {
            let rest = text::count(tasks.len() - index, "more task");
            parts.push(format!("The commits hold the receipts of {rest}."));
            break;
        }
        parts.push(section);
    }
    parts.join("\n\n")
}

fn section(task: &Delivered, report: &Report) -> String {
    let Landing {
        identity, commit, ..
    } = &task.landing;
    let code = |words: &str| code_span(&text::headline(words, 500));
    let (id, title) = (code(&identity.id), code(&identity.title));
    let mut lines = vec![format!("### {id} {title}\n\nLanded as {commit}.\n")];

    let mut dossiers = report.tasks.iter();
    let dossier = dossiers.find(|it| it.commit.as_deref() == Some(commit.as_str()));
    match dossier {
        Some(dossier) => lines.extend(dossier.criteria.iter().map(|criterion| {
            let (words, evidence) = (code(&criterion.text), code(&criterion.evidence));
            match criterion.met {
                Some(true) => format!("- **Met:** {words}, by {evidence}"),
                Some(false) => format!("- **Not met:** {words}, by {evidence}"),
                None => format!("- **Criterion:** {words}"),
            }
        })),
        None => {
            let criteria = identity.criteria.iter();
            lines.extend(criteria.map(|words| format!("- **Criterion:** {}", code(words))));
        }
    }
    let trailers = task.logged.message.trim_end().rsplit("\n\n").next();
    let trailers = trailers.into_iter().flat_map(str::lines);
    for (key, value) in trailers.filter_map(|line| line.strip_prefix("Ralph-")?.split_once(": ")) {
        let is_word = key.chars().all(char::is_alphabetic);
        if is_word && !["Source", "Title", "Task"].contains(&key) {
            lines.push(format!("- **{key}:** {}", code(value)));
        }
    }
    if let Some(dossier) = dossier.filter(|dossier| !dossier.summary.is_empty()) {
        let summary = fenced(&text::clip(&text::plain(&dossier.summary), 2000));
        lines.push(format!("\nThe agent says:\n\n{summary}"));
    }
    lines.join("\n")
}

/// `body` with `receipt` in place of the last one. What people wrote around it stays.
pub fn placed_in(body: &str, receipt: &str) -> String {
    // GitHub's editor saves CRLF.
    let body = body.replace("\r\n", "\n");
    let around = (body.split_once(BEGIN))
        .and_then(|(before, rest)| Some((before.to_owned(), rest.rsplit_once(END)?.1)));
    let (before, after) = around.unwrap_or_else(|| (format!("{body}\n\n"), ""));
    format!(
        "{}{BEGIN}\n\n{receipt}\n\n{END}{after}",
        before.trim_start()
    )
}
