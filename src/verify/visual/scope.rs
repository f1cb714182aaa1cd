//! Decides whether a change needs a look in the browser, and at which pages.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;

use super::address::{Url, page_path};
use super::drop_repeats;
use crate::project::{Site, VisualConfig};

const MOST_CHANGED_PAGES: usize = 8;
/// What a file's name may hold and a URL's path may not.
const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'?').add(b'\\');

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?ix){text}")).expect("the pattern is valid")
}

static BROWSER_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(in|with|using|via)[\s-]+((a|an|the|real|web|headless|mobile|desktop)\s+)*
            (browsers?|chrome|chromium|firefox|safari)\b
        | \b(dev-browser|playwright|puppeteer|screenshots?)\b
        | \b(browser|visual|visually)[\s-]+(test|check|verif|confirm|inspect)
        | \b(test|check|verif|confirm|inspect)\w*\s+(\w+\s+)?visually\b",
    )
});

/// Tests, task files, notes and tools' settings: nothing that a browser loads.
static BESIDE_THE_APP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|/)(\.[^/]+|tests?|__tests__|__mocks__|e2e|cypress|coverage|node_modules)/
        | [._](test|spec|stories|cy|d)\.\w+$
        | (^|/)((prd|tasks)[^/]*\.json|readme[^/]*|(eslint|jest|vitest|playwright)\.config\.\w+|\.[^/]+)$",
    )
});

/// Files that can only be part of a user interface.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\.(html?|css|s[ac]ss|less|styl|[jt]sx|vue|svelte|astro|mdx|elm
            |ejs|hbs|handlebars|mustache|pug|njk|liquid|twig|jinja2?|j2|erb|haml|heex|templ|gohtml|tmpl|php|cshtml|razor)$",
    )
});

/// Files that a page runs or shows.
static RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\.([cm]?[jt]s|json|wasm|svg|png|jpe?g|gif|webp|avif|woff2?|[ot]tf|mp[34]|webm|webmanifest)$",
    )
});

static UI_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|/)(components|pages|views|layouts|templates|content|static|public|assets|ui|frontend)/",
    )
});

/// Whether the change touches the project's UI, or the criteria ask for a browser.
pub fn concerns_ui(changed_paths: &[String], criteria: &[String], site: &Site) -> bool {
    asks_for_browser(criteria) || changed_paths.iter().any(|path| is_ui(path, site))
}

pub fn asks_for_browser(criteria: &[String]) -> bool {
    criteria.iter().any(|text| BROWSER_WORDS.is_match(text))
}

fn is_ui(path: &str, site: &Site) -> bool {
    let (Site::Served { dir, .. } | Site::Static { dir }) = site;
    let is_served = matches!(site, Site::Served { .. });
    match inside(path, dir) {
        Some(path) if BESIDE_THE_APP.is_match(path) => false,
        Some(path) => MARKUP.is_match(path) || RESOURCE.is_match(path) || UI_FOLDER.is_match(path),
        // An app in a monorepo draws on components in other packages.
        None => is_served && MARKUP.is_match(path) && !BESIDE_THE_APP.is_match(path),
    }
}

/// The configured pages, or else `/` and a static site's changed pages. Pass only paths that exist.
pub fn pages(site: &Site, config: &VisualConfig, changed_paths: &[String]) -> Vec<String> {
    let mut pages: Vec<_> = config
        .pages
        .iter()
        .map(|page| configured_page(page))
        .collect();
    if pages.is_empty() {
        pages.push("/".into());
        if let Site::Static { dir } = site {
            let changed = changed_paths
                .iter()
                .filter_map(|path| page_of(inside(path, dir)?));
            pages.extend(changed.filter(|page| page != "/").take(MOST_CHANGED_PAGES));
        }
    }
    drop_repeats(&mut pages);
    pages
}

fn configured_page(page: &str) -> String {
    match Url::parse(page) {
        Some(url) if page.starts_with("http") && page.contains("://") => url.path,
        _ => page_path(page.trim()),
    }
}

fn page_of(file: &str) -> Option<String> {
    /// Pieces of pages, which are not meant to be opened alone.
    static FRAGMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(^|/)(_|(partials|includes|fragments|components|templates|layouts)/)")
    });
    let is_html = [".html", ".htm"]
        .iter()
        .any(|end| file.to_lowercase().ends_with(end));
    if !is_html || BESIDE_THE_APP.is_match(file) || FRAGMENT.is_match(file) {
        return None;
    }
    let page = format!("/{}", utf8_percent_encode(file, RESERVED));
    Some(match page.strip_suffix("/index.html") {
        Some(folder) => format!("{folder}/"),
        None => page,
    })
}

/// `path` as seen from `dir`, if it lies there.
fn inside<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    let parts = Path::new(dir).components();
    let dir: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    Path::new(path).strip_prefix(dir).ok()?.to_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(texts: &[&str]) -> Vec<String> {
        texts.iter().map(|text| text.to_string()).collect()
    }

    #[test]
    fn criteria_ask_for_a_browser_only_when_they_say_so() {
        for text in [
            "Verify in browser using dev-browser skill",
            "Works in a real Browser",
            "Visually confirm the chart",
            "Attach a screenshot",
        ] {
            assert!(asks_for_browser(&strings(&[text])), "{text}");
        }
        let others = ["The file browser lists folders", "Builds in Visual Studio"];
        assert!(!asks_for_browser(&strings(&others)));
    }

    #[test]
    fn ui_changes_are_told_from_the_rest() {
        let served = Site::Served {
            command: "serve".into(),
            dir: "web".into(),
        };
        let at_root = Site::Static { dir: ".".into() };
        let in_docs = Site::Static {
            dir: "docs/".into(),
        };
        for (site, path, expected) in [
            (&served, "web/src/store.ts", true),
            (&served, "web/content/post.md", true),
            (&served, "packages/kit/Button.tsx", true),
            (&served, "web/src/App.test.tsx", false),
            (&served, "webhooks/main.ts", false),
            (&served, "web/README.md", false),
            (&at_root, "style.CSS", true),
            (&at_root, "prd.json", false),
            (&at_root, ".ralph/config.json", false),
            (&in_docs, "docs/logo.svg", true),
            (&in_docs, "src/mail.html", false),
        ] {
            assert_eq!(
                concerns_ui(&strings(&[path]), &[], site),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn pages_are_the_configured_ones_or_the_changed_ones() {
        let site = Site::Static { dir: "www".into() };
        let mut config = VisualConfig::default();
        let changed = strings(&[
            "www/index.html",
            "www/faq/index.html",
            "www/q&a #1.html",
            "www/partials/nav.html",
            "www/app.js",
            "mail.html",
        ]);
        assert_eq!(
            pages(&site, &config, &changed),
            ["/", "/faq/", "/q&a%20%231.html"]
        );
        let many: Vec<_> = (0..50).map(|n| format!("www/{n}.html")).collect();
        assert_eq!(pages(&site, &config, &many).len(), 1 + MOST_CHANGED_PAGES);

        config.pages = strings(&["about", "/about", "http://localhost:3000/a?b"]);
        assert_eq!(pages(&site, &config, &changed), ["/about", "/a?b"]);
    }
}
