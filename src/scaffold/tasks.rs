//! Finds the task file to write to, and saves it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{create, templates};
use crate::backlog::{self, NoTasks, TaskFile};
use crate::run::Target;
use crate::workspace::write_atomically;

/// The file that a run would read, or else the one to create.
pub fn task_file(target: &Target) -> Result<TaskFile> {
    let dir = target.dir()?;
    if let Some(file) = &target.file {
        return TaskFile::open(&if file.exists() {
            file.clone()
        } else {
            dir.join(file)
        });
    }
    let repo = target.repo()?;
    let error = match target.backlog(repo.as_ref()) {
        Ok((backlog, _)) => return TaskFile::open(&backlog.path),
        Err(error) => error,
    };
    let root = repo.as_ref().map_or(&dir, |repo| &repo.root);
    // A file that is broken may be the one that was meant.
    for folder in dir
        .ancestors()
        .take_while(|folder| folder.starts_with(root))
    {
        if backlog::discover(folder).is_err_and(|error| !error.is::<NoTasks>()) {
            return Err(error);
        }
    }
    let home = match repo {
        Some(repo) => {
            let place = target.project(repo, &dir)?.place;
            place.checkout.join(place.package)
        }
        None => dir,
    };
    let lists = ["prd.json", "prd.yaml", "tasks.json", "tasks.yaml"].map(|name| home.join(name));
    TaskFile::open(
        lists
            .iter()
            .find(|path| path.is_file())
            .unwrap_or(&lists[0]),
    )
}

/// Refuses to overwrite what someone else has written meanwhile.
pub fn save(file: &mut TaskFile) -> Result<()> {
    if !file.path.exists() {
        // A temporary file is private, and takes its mode from the file that it replaces.
        create(&file.path, "")?;
    }
    // The file itself is replaced, so its folder takes the lock.
    let folder = fs::File::open(
        file.path
            .canonicalize()?
            .parent()
            .context("the task file has no folder")?,
    )?;
    folder.lock()?;
    ensure!(
        fs::read(&file.path)? == file.on_disk,
        "{} has changed since it was read, so nothing was written\nhelp: try again",
        file.path.display()
    );
    write_atomically(&file.path, file.bytes())?;
    file.on_disk = file.bytes().into();
    Ok(())
}

/// Writes the example task where there is no task file, and says where.
pub fn bootstrap(target: &Target) -> Result<Option<PathBuf>> {
    let mut file = task_file(target)?;
    if fs::exists(&file.path)? {
        return Ok(None);
    }
    let home = file.path.parent().context("the task file has no folder")?;
    let example = templates::common("prd.json", home);
    if file.path.extension().is_some_and(|it| it == "json") {
        create(&file.path, &example)?;
        return Ok(Some(file.path));
    }
    for task in backlog::Backlog::parse("prd.json".as_ref(), example.into())?.tasks {
        file.add(&backlog::NewTask {
            title: task.title,
            description: task.description,
            criteria: task.criteria,
            verify: task.verify,
            ..Default::default()
        })?;
    }
    save(&mut file)?;
    Ok(Some(file.path))
}
