//! Skills that users write: a folder with `SKILL.md`, `bin/run.sh` and `prompts/main.md`.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use etcetera::BaseStrategy;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::is_name;
use super::{Answer, Argument, Arguments, BUILT_IN, Body, Context, Needs, Skill};
use crate::git::{Oid, Repo};
use crate::process::shell_argv;
use crate::project::Place;
use crate::text;

const IN_PROJECT: &str = ".ralph/skills";
const MANIFEST: &str = "SKILL.md";
const SCRIPT: &str = "bin/run.sh";
const PROMPT: &str = "prompts/main.md";
const TEXT_LIMIT: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Scope {
    Project,
    User,
}

/// The front matter of `SKILL.md`. Agents' own skill formats add keys, so others are allowed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    #[serde(alias = "Name")]
    name: Option<String>,
    #[serde(alias = "Description")]
    description: Option<String>,
    #[serde(alias = "Arguments")]
    arguments: Option<Vec<Argument>>,
    /// Whether the project's dependencies must be installed first.
    #[serde(alias = "Setup")]
    setup: bool,
}

pub struct Script {
    folder: PathBuf,
    needs: Needs,
}

fn user_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy()
        .context("cannot find a config folder\nhelp: set HOME or XDG_CONFIG_HOME")?;
    Ok(folders.config_dir().join("ralph/skills"))
}

/// They come from the checkout, so no agent can rewrite one that is a gate. The nearest of a name
/// hides the others.
pub fn all(place: &Place) -> Vec<Skill> {
    let in_project = [place.checkout.join(&place.package), place.checkout.clone()];
    let homes = (in_project.iter())
        .map(|dir| (dir.join(IN_PROJECT), "project"))
        .chain(user_folder().map(|dir| (dir, "user")));
    let mut skills: Vec<Skill> = Vec::new();
    for (home, origin) in homes {
        let entries = fs::read_dir(home).into_iter().flatten().flatten();
        let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
        folders.sort();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            let skill = load(folder, origin);
            if !skill.name.starts_with('.') && skills.iter().all(|it| it.name != skill.name) {
                skills.push(skill);
            }
        }
    }
    skills
}

fn load(folder: &Path, origin: &'static str) -> Skill {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut problems = Vec::new();
    let mut note = |error: anyhow::Error| {
        let problem = text::explain(&error).replace("\nhelp: ", "; ");
        problems.push(text::one_line(&format!("{}: {problem}", folder.display())));
    };
    check_name(&name).unwrap_or_else(&mut note);
    check_script(folder).unwrap_or_else(&mut note);
    let manifest = manifest(folder, &name).map_err(&mut note);
    let manifest = manifest.unwrap_or_default();
    let guide = read(&folder.join(PROMPT)).with_context(|| format!("cannot read {PROMPT}"));
    let guide = guide.map_err(&mut note).ok();
    Skill {
        name: text::one_line(&name),
        summary: text::headline(&manifest.description.unwrap_or_default(), 200),
        arguments: manifest.arguments.unwrap_or_default(),
        origin,
        enabled: true,
        problems,
        guide,
        body: Body::Custom(Script {
            folder: folder.into(),
            needs: match manifest.setup {
                true => Needs::Dependencies,
                false => Needs::Files,
            },
        }),
    }
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        is_name(name),
        "{name:?} cannot name a skill\nhelp: use up to 64 letters, digits, - and _"
    );
    ensure!(
        BUILT_IN.iter().all(|skill| skill.name != name),
        "{name} is a built-in skill\nhelp: choose another name"
    );
    Ok(())
}

fn check_script(folder: &Path) -> Result<()> {
    let file =
        fs::metadata(folder.join(SCRIPT)).with_context(|| format!("cannot read {SCRIPT}"))?;
    ensure!(
        file.is_file() && file.permissions().mode() & 0o111 != 0,
        "{SCRIPT} is not an executable file\nhelp: run `chmod +x` on it"
    );
    let mut start = Vec::new();
    let mut script = BufReader::new(File::open(folder.join(SCRIPT))?.take(1000));
    script.read_until(b'\n', &mut start)?;
    ensure!(
        !start.ends_with(b"\r\n") && encoding_rs::Encoding::for_bom(&start).is_none(),
        "{SCRIPT} has Windows line breaks or a byte order mark\n\
         help: save it as UTF-8 with LF, for example with `dos2unix`"
    );
    Ok(())
}

fn manifest(folder: &Path, name: &str) -> Result<Manifest> {
    let text = read(&folder.join(MANIFEST)).with_context(|| format!("cannot read {MANIFEST}"))?;
    let (mut manifest, body) = front_matter(&text)?;
    if (manifest.description.as_ref()).is_none_or(|it| it.trim().is_empty()) {
        let mut lines = body.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        let silent = || format!("{MANIFEST} does not say what it does\nhelp: add a `description`");
        manifest.description = Some(first.with_context(silent)?.into());
    }
    if let Some(other) = manifest.name.as_ref().filter(|other| *other != name) {
        anyhow::bail!("{MANIFEST} calls it {other:?}\nhelp: use the folder's name");
    }
    for Argument { name, .. } in manifest.arguments.iter().flatten() {
        ensure!(
            is_name(name),
            "{name:?} cannot name an argument\nhelp: use letters, digits, - and _"
        );
    }
    Ok(manifest)
}

/// The manifest, and the text below it. Blank lines and a title may stand above it.
fn front_matter(text: &str) -> Result<(Manifest, &str)> {
    let pattern = r"(?ms)\A((?:#[^\n]*\n|[ \t]*\n)*---[ \t]*\n)(.*?)(^---[ \t]*$|\z)";
    let Some(found) = Regex::new(pattern)?.captures(text) else {
        return Ok((Manifest::default(), text));
    };
    let (whole, [above, head, end]) = found.extract();
    // Under a title, a lone line of dashes is a rule.
    if end.is_empty() && above.contains('#') {
        return Ok((Manifest::default(), head));
    }
    ensure!(
        !end.is_empty(),
        "the front matter of {MANIFEST} has no closing ---"
    );
    // The blank lines keep the line numbers of errors true.
    let yaml = "\n".repeat(above.lines().count()) + head;
    let manifest = serde_saphyr::from_str::<Option<Manifest>>(&yaml).map_err(|error| {
        anyhow!(
            "cannot read the front matter of {MANIFEST}: {}\n\
             help: indent with spaces, quote text that holds `: `, and give each argument as `- name: folder`",
            error.without_snippet()
        )
    })?;
    Ok((manifest.unwrap_or_default(), &text[whole.len()..]))
}

fn read(path: &Path) -> Result<String> {
    // Opening a pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a file");
    let mut bytes = Vec::new();
    (File::open(path)?.take(TEXT_LIMIT as u64)).read_to_end(&mut bytes)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(text::plain(&text.replace("\r\n", "\n").replace('\r', "\n")))
}

/// Writes a small skill that works, and returns its folder.
pub fn create(context: &Context, name: &str, scope: Scope) -> Result<PathBuf> {
    check_name(name)?;
    let folder = match scope {
        Scope::Project => context.dir().join(IN_PROJECT).join(name),
        Scope::User => user_folder()?.join(name),
    };
    ensure!(
        folder.symlink_metadata().is_err(),
        "{} exists already\nhelp: choose another name, or remove it",
        folder.display()
    );
    for (file, template, mode) in [
        (MANIFEST, include_str!("../../assets/skill/SKILL.md"), 0o644),
        (SCRIPT, include_str!("../../assets/skill/bin/run.sh"), 0o755),
        (
            PROMPT,
            include_str!("../../assets/skill/prompts/main.md"),
            0o644,
        ),
    ] {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&path, template.replace("{name}", name)))
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(mode)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(folder)
}

impl Script {
    pub fn run(&self, context: &Context, arguments: &Arguments) -> Result<Answer> {
        context.on_files(self.needs, |bench| {
            let before = bench.snapshot()?;
            let mut job = bench.job("", &context.place.package);
            job.argv = self.argv(arguments);
            let ending = bench.finish(&job)?;
            let output = read(&job.log)?;
            let mut lines = vec![output.trim_end().to_owned()];
            let mut changed = Vec::new();
            if !ending.is_success() {
                lines.push(format!("{SCRIPT} {ending}"));
            } else if let Some((before, after)) = before.zip(bench.snapshot()?) {
                changed = bring_back(context.repo()?, &before, &after)?;
            }
            if !changed.is_empty() {
                lines.push(format!("Changed {}", text::some_of(&changed, 10)));
            }
            let output = serde_json::from_str(&output).unwrap_or(Value::String(output));
            let result = json!({"ending": ending, "output": output, "changed": changed});
            let text = lines.join("\n");
            Answer::new(ending.is_success(), text.trim_start_matches('\n'), result)
        })
    }

    /// The variables are set inside the sandbox, which would take one called `key` for a secret.
    fn argv(&self, arguments: &Arguments) -> Vec<OsString> {
        let mut folder = OsString::from("RALPH_SKILL_DIR=");
        folder.push(&self.folder);
        let mut argv = vec!["/usr/bin/env".into(), folder];
        argv.extend(arguments.iter().map(|(key, value)| {
            format!("RALPH_ARG_{}={value}", key.to_uppercase().replace('-', "_")).into()
        }));
        argv.extend(shell_argv(r#"exec "$0" "$@""#));
        argv.push(self.folder.join(SCRIPT).into());
        argv.extend((arguments.iter()).map(|(key, value)| format!("{key}={value}").into()));
        argv
    }
}

/// Makes in the checkout the edits that a script made in its copy, but for Ralph's own settings.
fn bring_back(repo: &Repo, before: &Oid, after: &Oid) -> Result<Vec<String>> {
    let mut paths = repo.changed_paths(before, after)?;
    paths.retain(|path| !path.split('/').any(|it| it.eq_ignore_ascii_case(".ralph")));
    if !paths.is_empty() {
        let after = repo.edit(before, &repo.edits_from(after, &paths)?)?;
        let range = [before.as_str(), after.as_str()];
        let patch = repo.git(&["diff-tree", "-p", "--binary"]).args(range);
        let apply = repo.git(&["apply", "--whitespace=nowarn"]);
        apply.input(patch.bytes()?).bytes().with_context(|| {
            format!(
                "cannot bring the skill's edits into the checkout\nhelp: `git diff {}` shows them",
                range.join(" ")
            )
        })?;
    }
    Ok(paths)
}
