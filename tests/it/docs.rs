//! The manual, held to the product.

mod examples;
mod links;
mod mentions;
mod reference;
mod sample;
mod shell;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[derive(Default)]
struct Page {
    /// From the root.
    path: PathBuf,
    blocks: Vec<Block>,
    /// Code within a line.
    spans: Vec<String>,
    headings: Vec<String>,
    links: Vec<String>,
}

struct Block {
    page: PathBuf,
    language: String,
    text: String,
}

/// Every Markdown page at the root, in `docs/` and in the plugin.
fn pages() -> Vec<Page> {
    let folders = [("", 1), ("docs", usize::MAX), ("plugin", usize::MAX)];
    let walks = folders.map(|(it, depth)| walkdir::WalkDir::new(root().join(it)).max_depth(depth));
    let paths = walks
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .map(|path| Page::read(path.strip_prefix(root()).unwrap()))
        .collect()
}

fn blocks() -> impl Iterator<Item = Block> {
    pages().into_iter().flat_map(|page| page.blocks)
}

impl Page {
    fn read(path: &Path) -> Page {
        let source = fs::read_to_string(root().join(path)).unwrap();
        let mut page = Page {
            path: path.into(),
            ..Page::default()
        };
        let (mut text, mut language) = (String::new(), String::new());
        let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        for event in Parser::new_ext(&source, options) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    if let CodeBlockKind::Fenced(name) = kind {
                        language = name.into_string();
                    }
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    page: path.into(),
                    language: std::mem::take(&mut language),
                    text: text.clone(),
                }),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(code.into_string());
                }
                Event::Text(words) => text += &words,
                _ => {}
            }
        }
        page
    }

    /// The first block in `language`.
    fn example(path: &str, language: &str) -> String {
        let mut blocks = Page::read(Path::new(path)).blocks.into_iter();
        blocks.find(|it| it.language == language).unwrap().text
    }
}

/// A script's commands, each on one line.
fn commands(script: &str) -> Vec<String> {
    let script = script.replace("\\\n", " ");
    let lines = script.lines().map(str::trim);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(Into::into)
        .collect()
}
