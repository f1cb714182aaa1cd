//! Removes from a message whatever differs between two runs of the same fault.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const LONGEST_MESSAGE: usize = 400;

/// Patterns and their replacements, in the order they apply.
static NOISE: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        // Stack frames.
        (r"(?m)^\s+at .*$", ""),
        (r"\s+", " "),
        // Queries hold cache busters.
        (r#"(/[^\s?'"]*)\?[^\s'")]+"#, "$1"),
        (
            r"(\.(?:[cm]?[jt]sx?|html?|css|vue|svelte))(?::\d+){1,2}",
            "$1",
        ),
        (r"(?i)\b(line|column|position) \d+", "$1 <n>"),
        (r"(localhost|127\.0\.0\.1|\[::1\]):\d{5}\b", "$1"),
        (r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (
            r"(\d{4}-\d\d-\d\d[T ])?\d{1,2}:\d\d:\d\d(\.\d+)?Z?",
            "<time>",
        ),
        (r"\b\d+(\.\d+)? ?ms\b", "<n> ms"),
        (r"\b\d+\.\d{4,}\b|\b\d{6,}\b", "<n>"),
        (r"\b[0-9a-f]{8,}\b", "<hash>"),
        (r"\b(sha256|nonce)-[\w+/=-]{16,}", "$1-<hash>"),
    ]
    .map(|(pattern, with)| (Regex::new(pattern).expect("the pattern is valid"), with))
    .into()
});

/// A bundler's name for a file, such as `index-B3xk9_Qz.js`.
static BUNDLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-([\w-]{8})(\.(?:m?js|css))\b").expect("the pattern is valid"));

pub struct Scrubber {
    /// The workspace's path, as given and with links resolved, longest first.
    roots: Vec<String>,
    origin: Regex,
    port: Regex,
}

impl Scrubber {
    pub fn new(root: &Path, port: u16) -> Scrubber {
        let roots = root.canonicalize().into_iter().chain([root.into()]);
        let mut roots: Vec<_> = roots
            .filter(|root| root.is_absolute())
            .map(|root| root.to_string_lossy().trim_end_matches('/').to_owned())
            .collect();
        roots.sort_by_key(|root| std::cmp::Reverse(root.len()));
        let pattern = |text: String| Regex::new(&text).expect("the pattern is valid");
        Scrubber {
            roots,
            origin: pattern(format!(r"(?:https?|wss?)://[^/\s]+:{port}\b/?")),
            port: pattern(format!(r"\b{port}\b")),
        }
    }

    /// Removes only the workspace and the port, which leaves a log fit to debug from.
    pub fn places(&self, text: &str) -> String {
        let text = (self.roots.iter()).fold(text.to_owned(), |text, root| text.replace(root, "."));
        self.port.replace_all(&text, "$$PORT").into()
    }

    /// One line of bounded length.
    pub fn message(&self, text: &str) -> String {
        let mut text = self.places(&self.origin.replace_all(text, "/"));
        text = BUNDLE.replace_all(&text, without_hash).into();
        for (pattern, with) in NOISE.iter() {
            text = pattern.replace_all(&text, *with).into();
        }
        let printable = text.trim().chars().filter(|letter| !letter.is_control());
        printable.take(LONGEST_MESSAGE).collect()
    }
}

fn without_hash(name: &Captures) -> String {
    match name[1]
        .chars()
        .all(|letter| letter.is_lowercase() || letter == '-')
    {
        true => name[0].into(),
        false => format!("-<hash>{}", &name[2]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_varies_between_runs_is_removed() {
        let scrubber = Scrubber::new(Path::new("/slots/7"), 41234);
        for (raw, expected) in [
            (
                "TypeError: no\n    at f (http://localhost:41234/a.js:3:9)",
                "TypeError: no",
            ),
            (
                "http://localhost:41234/a.js?t=17 failed: status 404",
                "/a.js failed: status 404",
            ),
            (
                "/slots/7/src/App.tsx:12:4 on 41234",
                "./src/App.tsx on $PORT",
            ),
            (
                "/index-B3xk9_Qz.js /main.3fa9c01b.css",
                "/index-<hash>.js /main.<hash>.css",
            ),
            ("2031-05-06T07:08:09.123Z took 12.5ms", "<time> took <n> ms"),
            (
                "job 123e4567-e89b-12d3-a456-426614174000 at 1799999999999",
                "job <id> at <n>",
            ),
            (
                "/user-settings.js /photo2.png #418",
                "/user-settings.js /photo2.png #418",
            ),
        ] {
            assert_eq!(scrubber.message(raw), expected);
        }
        assert_eq!(
            scrubber.message(&"é".repeat(9999)).chars().count(),
            LONGEST_MESSAGE
        );
    }
}
