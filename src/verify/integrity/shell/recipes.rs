//! The commands behind a target of a Makefile or justfile.

use std::collections::HashMap;

use super::super::words::is_word_char;

#[derive(Default)]
struct Rule {
    needs: Vec<String>,
    /// One list of lines for each time the target is named. The last that has any is the one that runs.
    recipes: Vec<Vec<String>>,
}

#[derive(Default)]
pub struct Recipes {
    rules: HashMap<String, Rule>,
    variables: Vec<(String, String)>,
    pub default: Option<String>,
}

impl Recipes {
    pub fn read(source: &str) -> Recipes {
        let mut recipes = Recipes::default();
        recipes.variables.push(("MAKE".into(), "make".into()));
        let mut current: Vec<String> = Vec::new();
        for line in source.replace('\r', "").replace("\\\n", " ").lines() {
            if line.starts_with([' ', '\t']) {
                for target in &current {
                    let recipe = recipes
                        .rules
                        .get_mut(target)
                        .and_then(|rule| rule.recipes.last_mut());
                    recipe
                        .into_iter()
                        .for_each(|lines| lines.push(line.trim().to_owned()));
                }
                continue;
            }
            let line = line.split('#').next().unwrap_or_default();
            let colon = line
                .find(':')
                .filter(|colon| !line[*colon..].trim_start_matches(':').starts_with('='));
            // A justfile's parameters may have defaults, as in `test filter="":`.
            let is_rule = |colon: &usize| {
                let name = line[..*colon]
                    .split_once('=')
                    .map(|(name, _)| name.trim_start_matches("export "));
                name.is_none_or(|name| name.contains(' ') && !name.ends_with([' ', '?', '+']))
            };
            if let Some(colon) = colon.filter(is_rule) {
                let (needs, inline) = line[colon + 1..]
                    .split_once(';')
                    .unwrap_or((&line[colon + 1..], ""));
                current = line[..colon]
                    .trim_start_matches('@')
                    .split_whitespace()
                    .map(str::to_owned)
                    .collect();
                for target in &current {
                    let rule = recipes.rules.entry(target.clone()).or_default();
                    rule.needs
                        .extend(needs.split_whitespace().map(str::to_owned));
                    rule.recipes
                        .push(inline.lines().map(|line| line.trim().to_owned()).collect());
                }
                recipes.default = recipes.default.or(current
                    .first()
                    .filter(|name| !name.starts_with('.'))
                    .cloned());
            } else if let Some((name, value)) = line.split_once('=') {
                recipes.assign(name, value.trim().trim_matches('"'));
            }
        }
        recipes
    }

    /// `left` is all that stands before the `=`.
    fn assign(&mut self, left: &str, value: &str) {
        let name = left.trim_start_matches("export ");
        let name = name.trim_matches(|c| !is_word_char(c));
        match self.variables.iter_mut().rfind(|(known, _)| known == name) {
            Some((_, earlier)) if left.ends_with('+') => *earlier += &format!(" {value}"),
            _ => self.variables.push((name.to_owned(), value.to_owned())),
        }
    }

    pub fn has(&self, target: &str) -> bool {
        self.rules.contains_key(target)
    }

    /// The shell lines that `target` runs, those of its prerequisites first.
    pub fn commands(&self, target: &str) -> Vec<String> {
        let mut order = vec![target];
        let mut index = 0;
        while let Some(name) = order.get(index) {
            for need in self
                .rules
                .get(*name)
                .into_iter()
                .flat_map(|rule| &rule.needs)
            {
                if !order.contains(&need.as_str()) {
                    order.push(need);
                }
            }
            index += 1;
        }
        let rules = order
            .into_iter()
            .rev()
            .filter_map(|name| self.rules.get(name));
        let recipes = rules.filter_map(|rule| rule.recipes.iter().rfind(|lines| !lines.is_empty()));
        recipes.flatten().map(|line| self.as_shell(line)).collect()
    }

    fn as_shell(&self, line: &str) -> String {
        const MAX_LENGTH: usize = 1 << 16;
        let code = line.trim_start_matches(['@', '-', '+']);
        let mut command = code.to_owned();
        for (name, value) in self.variables.iter().rev() {
            for form in [
                format!("$({name})"),
                format!("${{{name}}}"),
                format!("{{{{{name}}}}}"),
                format!("{{{{ {name} }}}}"),
            ] {
                if command.len() + command.matches(&form).count() * value.len() < MAX_LENGTH {
                    command = command.replace(&form, value);
                }
            }
        }
        if line[..line.len() - code.len()].contains('-') {
            command += " || true";
        }
        command.replace("$$", "$")
    }
}
