//! The skills of the Claude Code plugin, which Ralph lists and only Claude Code runs.

use super::{Body, Skill};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../plugin/skills/", $name, "/SKILL.md")))),*]
    };
}

const SKILLS: &[(&str, &str)] = embed![
    "ralph-init",
    "ralph-fix",
    "ralph-run",
    "ralph-status",
    "ralph-prd",
    "ralph-verify",
    "ralph-deploy",
    "ralph-dashboard",
    "ralph-security-audit",
    "ralph-skill",
];

pub fn all() -> impl Iterator<Item = Skill> {
    SKILLS.iter().map(|(name, text)| {
        let (head, body) = text.split_once("\n---\n").unwrap_or_default();
        let summary = (head.lines()).find_map(|line| line.strip_prefix("description: "));
        Skill {
            name: (*name).into(),
            summary: summary.unwrap_or_default().into(),
            arguments: Vec::new(),
            origin: "plugin",
            enabled: true,
            problems: Vec::new(),
            guide: Some(body.trim().into()),
            body: Body::Plugin,
        }
    })
}
