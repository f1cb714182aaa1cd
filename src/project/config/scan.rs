//! `security.scan`: the scanners of gate 4.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct ScanConfig {
    /// Scanners that must work, such as "checkov". Others are used if they are installed.
    pub require: Vec<String>,
    /// Scanners not to use, even if they are installed.
    pub skip: Vec<String>,
    /// Semgrep's rules: paths from the repository's root, or registry names such as "p/default".
    pub semgrep_rules: Vec<String>,
    /// More scanners: commands that print SARIF.
    pub sarif: Vec<SarifScanner>,
    /// The fingerprints of findings that are not to block.
    pub false_positives: Vec<String>,
}

impl ScanConfig {
    pub fn requires(&self, scanner: &str) -> bool {
        self.require.iter().any(|name| name == scanner)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SarifScanner {
    /// The name in reports.
    pub name: String,
    /// A shell command that runs at the repository's root and prints SARIF.
    pub command: String,
    /// Files and folders that configure it, which are taken from the base commit.
    #[serde(default)]
    pub settings: Vec<String>,
}
