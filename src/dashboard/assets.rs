//! The page's files, embedded at build time.

use super::http::{Reply, reply};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../assets/dashboard/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "icon.svg",
    "base.css",
    "parts.css",
    "views.css",
    "actions.js",
    "api.js",
    "diff.js",
    "dom.js",
    "format.js",
    "layout.js",
    "main.js",
    "pager.js",
    "parts.js",
    "shell.js",
    "store.js",
    "views/attempts.js",
    "views/audit.js",
    "views/cost.js",
    "views/graph.js",
    "views/overview.js",
    "views/security.js",
    "views/task.js",
    "views/tasks.js",
    "views/timeline.js",
];

pub fn find(path: &str) -> Option<Reply> {
    let wanted = match path.strip_prefix('/')? {
        "" => "index.html",
        name => name,
    };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = mime_guess::from_path(name).first_or_text_plain();
    Some(reply(&format!("{kind}; charset=utf-8"), *content))
}
