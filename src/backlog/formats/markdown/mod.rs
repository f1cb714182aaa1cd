//! Markdown: JSON fences that hold tasks, else story headings, else checkboxes.

mod body;
mod checklist;
mod fenced;
mod ids;
mod outline;
mod stories;
mod writing;

use anyhow::Result;

use super::Format;
use crate::backlog::draft::Listing;
use crate::backlog::source::Source;
use outline::Outline;

pub const FORMAT: Format = Format {
    extensions: &["md", "markdown"],
    resembles: |_| true,
    read,
    change: writing::change,
    empty: "# Tasks\n",
    help: "write each task as `- [ ] Do this`, or under a heading such as `### US-001: Title`",
};

/// The first that finds tasks decides.
const DIALECTS: &[fn(&Outline) -> Result<Listing>] = &[
    fenced::read,
    stories::read,
    checklist::read,
    fenced::read_doubtful,
];

fn read(source: &Source) -> Result<Listing> {
    let outline = Outline::new(source)?;
    for dialect in DIALECTS {
        let mut listing = dialect(&outline)?;
        let Some(first) = listing.drafts.first() else {
            continue;
        };
        let fence = outline
            .fences
            .iter()
            .find(|fence| fence.whole.contains(&first.at));
        let start = fence.map_or(first.at, |fence| fence.whole.start);
        let preamble = &outline.lines[..outline.lines.partition_point(|line| line.end() <= start)];

        let mut prose = String::new();
        for line in preamble {
            line.append_to(&mut prose, 0);
        }
        listing.context = format!("{prose}\n\n{}", listing.context);
        listing.branch_name = listing.branch_name.or_else(|| {
            let mut labels = preamble.iter().filter_map(body::label);
            let label =
                labels.find(|label| label.name == "branchname" && !label.value.is_empty())?;
            Some(label.value.trim_matches(['`', '"', '\'']).to_owned())
        });
        listing.warnings.extend(outline.unclosed_fence_warning());
        listing.warnings.extend(outline.conflict_warning());
        return Ok(listing);
    }
    Ok(Listing::default())
}
