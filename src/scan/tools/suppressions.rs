//! Disarms the comments with which a change tells a scanner to look away.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let markers = r"nosem(grep)?\b|nosec\b|nosonar\b|noqa\b|eslint-disable|checkov|bridgecrew|cortex:skip|(allow|white)list[ -]|ash-ignore|(trivy|tfsec|trufflehog):ignore|gitleaks:allow|kics-scan";
    Regex::new(&format!(r"(?i-u)\b(?:{markers})")).expect("the pattern is valid")
});

/// `after` with the markers overwritten on each line that `before` lacks, if there are any.
/// Every byte keeps its place.
pub fn disarm(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    if !MARKER.is_match(after) {
        return None;
    }
    let mut old_lines: HashMap<&[u8], usize> = HashMap::new();
    for line in before.split(|&byte| byte == b'\n') {
        *old_lines.entry(line.trim_ascii()).or_default() += 1;
    }
    let mut disarmed = Vec::with_capacity(after.len());
    for line in after.split_inclusive(|&byte| byte == b'\n') {
        let start = disarmed.len();
        disarmed.extend(line);
        match old_lines.get_mut(line.trim_ascii()) {
            Some(left @ 1..) => *left -= 1,
            _ => MARKER
                .find_iter(line)
                .for_each(|marker| disarmed[start + marker.start()] = b'x'),
        }
    }
    (disarmed != after).then_some(disarmed)
}
