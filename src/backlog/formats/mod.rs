//! The file formats. A new one is a file here and a line in [`FORMATS`].

mod doubts;
mod fields;
mod json;
mod markdown;
mod marker;
mod records;
mod tree;
mod writing;
mod yaml;

use std::path::Path;

use anyhow::{Result, bail};

use super::draft::{Edit, Listing};
use super::editing::Change;
use super::source::Source;
use crate::text::mistyped;

const FORMATS: &[Format] = &[json::FORMAT, yaml::FORMAT, markdown::FORMAT];

pub struct Format {
    extensions: &'static [&'static str],
    /// Whether a file with some other extension is in this format.
    resembles: fn(&str) -> bool,
    read: fn(&Source) -> Result<Listing>,
    pub change: fn(&Source, &Change) -> Result<Vec<Edit>>,
    /// A new file, before its first task.
    pub empty: &'static str,
    /// How to write a task, for a file that has none.
    help: &'static str,
}

pub fn by_extension(path: &Path) -> Option<&'static Format> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    FORMATS
        .iter()
        .find(|format| format.extensions.contains(&extension.as_str()))
}

pub fn of(source: &Source) -> &'static Format {
    by_extension(source.path)
        .or_else(|| {
            FORMATS
                .iter()
                .find(|format| (format.resembles)(&source.text))
        })
        .unwrap_or(&markdown::FORMAT)
}

pub fn read(source: &Source) -> Result<Listing> {
    let format = of(source);
    match (format.read)(source) {
        Ok(mut listing) if !listing.drafts.is_empty() => {
            listing.warnings.extend(source.encoding_warning());
            Ok(listing)
        }
        _ if mistyped::is_binary(&source.text) => bail!(
            "{} {}\nhelp: save it as JSON, YAML or Markdown, in UTF-8",
            source.path.display(),
            mistyped::NOT_TEXT
        ),
        Ok(_) if by_extension(source.path).is_none() => {
            let help = format!("use JSON, YAML or Markdown; {}", format.help);
            Err(source.no_tasks(&help))
        }
        Ok(_) => Err(source.no_tasks(format.help)),
        Err(error) => Err(error),
    }
}
