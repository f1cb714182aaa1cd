//! Links between pages, and to files.

use std::path::Path;

use super::{Page, pages, root};

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    let kept = heading.to_lowercase().replace(is_dropped, "");
    kept.replace(' ', "-")
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.path.clone(),
        _ => page.path.with_file_name(file),
    };
    let has_anchor = || (Page::read(&target).headings.iter()).any(|it| anchor(it) == fragment);
    root().join(&target).exists() && (fragment.is_empty() || has_anchor())
}

#[test]
fn links_and_anchors_resolve() {
    let mut broken = Vec::new();
    for page in pages() {
        let inner = page.links.iter().filter(|it| !it.starts_with("https://"));
        let dead = inner.filter(|link| !resolves(&page, link));
        broken.extend(dead.map(|link| format!("{}: {link}", page.path.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");

    let readme = Page::read(Path::new("README.md"));
    assert!(!resolves(&readme, "docs/config.md#no-such-heading"));
    assert!(!resolves(&readme, "docs/no-such-page.md"));
}

#[test]
fn the_readme_leads_to_every_page() {
    let links = Page::read(Path::new("README.md")).links;
    for page in pages().iter().filter(|it| it.path.starts_with("docs")) {
        let is_linked = links.iter().any(|link| page.path == Path::new(link));
        assert!(is_linked, "README.md lacks {}", page.path.display());
    }
}
