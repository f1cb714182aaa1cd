//! `skills`: which skills can be used.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct SkillsConfig {
    /// The only skills to use. If there are none here, all are used.
    pub enabled: Vec<String>,
    /// Skills not to use.
    pub disabled: Vec<String>,
}

impl SkillsConfig {
    pub fn allows(&self, skill: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == skill);
        (self.enabled.is_empty() || is_in(&self.enabled)) && !is_in(&self.disabled)
    }
}
