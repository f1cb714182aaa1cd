//! The one folder in which all of a user's agents save a login, so that they take the engine's own
//! locks there and see each other's refreshes at once.
//!
//! It is empty unless an agent runs. Its path is fixed, so a later run finds what a killed one left.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::engine::{EngineNeeds, LoginSaving};
use super::login::{Entry, Login};
use super::{Machine, paths};
use crate::text::digest;

// Jobs reach only the first of these entries of a login's place.
const FOLDER: &str = "folder";
/// A link to the user's file.
const USERS: &str = "yours";
const AGREED: &str = "agreed";
/// Locked for each look at the folder.
const TURN: &str = "turn.lock";
/// Each running agent holds a shared lock.
const PRESENCE: &str = "presence.lock";

pub struct LoginFolder {
    place: PathBuf,
    login: Login,
    presence: File,
}

impl LoginFolder {
    /// Fills the folder for one more agent, if its engine needs one and has a login.
    pub fn join(machine: &Machine, needs: &EngineNeeds) -> Result<Option<LoginFolder>> {
        let users = needs.logins.first().filter(|path| path.is_file());
        let (Some(users), Some(saving)) = (users, &needs.saving) else {
            return Ok(None);
        };
        // The file itself may be a link, and the engine knows it by the link's name.
        let users = paths::resolved(users.parent().unwrap_or(users))
            .join(users.file_name().unwrap_or_default());
        let place = places(machine).join(digest(users.as_os_str().as_encoded_bytes()));
        let join = || {
            (DirBuilder::new().recursive(true).mode(0o700)).create(place.join(FOLDER))?;
            match symlink(&users, place.join(USERS)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            let joined = LoginFolder::open(&place, *saving == LoginSaving::BesideTarget)?;
            joined.presence.lock_shared()?;
            joined.keep_in_step().map(|()| Some(joined))
        };
        join().with_context(|| {
            let (users, place) = (users.display(), place.display());
            format!("cannot share the login {users} through {place}\nhelp: check that you can write both")
        })
    }

    fn open(place: &Path, holds_twin: bool) -> io::Result<LoginFolder> {
        let users = place.join(USERS).read_link()?;
        let entry = match holds_twin {
            true => Entry::Twin {
                agreed: place.join(AGREED),
            },
            false => Entry::Link(paths::resolved(&users)),
        };
        Ok(LoginFolder {
            place: place.into(),
            login: Login::new(&users, entry),
            presence: File::create(place.join(PRESENCE))?,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.place.join(FOLDER)
    }

    pub fn keep_in_step(&self) -> io::Result<()> {
        self.in_turn(|folder| self.login.keep_in_step(folder))
    }

    fn in_turn(&self, work: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let turn = File::create(self.place.join(TURN))?;
        turn.lock()?;
        // A job can take the permissions away.
        fs::set_permissions(self.path(), Permissions::from_mode(0o700))?;
        work(&File::open(self.path())?)
    }

    /// The last to leave empties the folder, but only once the user has what it held.
    fn leave(&self, folder: &File) -> io::Result<()> {
        self.presence.unlock()?;
        // Before the last look, so that no agent can save after it.
        let is_last = self.presence.try_lock().is_ok();
        let collected = self.login.collect(folder).map(drop);
        // Without a file, the user has logged out.
        if !is_last
            || collected
                .as_ref()
                .is_err_and(|it| it.kind() != ErrorKind::NotFound)
        {
            return collected;
        }
        for entry in self.path().read_dir()? {
            super::remove(&entry?.path()).map_err(io::Error::other)?;
        }
        fs::remove_file(self.place.join(AGREED))
    }
}

impl Drop for LoginFolder {
    fn drop(&mut self) {
        let _ = self.in_turn(|folder| self.leave(folder));
        // A child that another thread is starting holds the file open too.
        let _ = self.presence.unlock();
    }
}

/// Hands the user each token that a killed run's agent had refreshed, and removes what it left.
pub fn recover_logins(machine: &Machine) {
    for place in places(machine).read_dir().into_iter().flatten().flatten() {
        let place = place.path();
        drop(LoginFolder::open(&place, place.join(AGREED).exists()));
    }
}

fn places(machine: &Machine) -> PathBuf {
    paths::resolved(&machine.cache_dir()).join("ralph/logins")
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use tempfile::TempDir;

    use super::*;

    const SAVINGS: [LoginSaving; 2] = [LoginSaving::InFolder("FOLDER"), LoginSaving::BesideTarget];

    struct User {
        home: TempDir,
        machine: Machine,
        needs: EngineNeeds,
    }

    impl User {
        fn new(saving: LoginSaving) -> User {
            let home = TempDir::new().unwrap();
            save(home.path(), "the first");
            User {
                machine: Machine {
                    home: home.path().into(),
                    variables: [].into(),
                },
                needs: EngineNeeds {
                    logins: vec![home.path().join("login")],
                    saving: Some(saving),
                    ..EngineNeeds::default()
                },
                home,
            }
        }

        fn agent(&self) -> LoginFolder {
            (LoginFolder::join(&self.machine, &self.needs).unwrap()).unwrap()
        }

        /// The folder of an agent whose run was killed.
        fn killed(&self) -> PathBuf {
            let agent = std::mem::ManuallyDrop::new(self.agent());
            agent.presence.unlock().unwrap();
            agent.path()
        }

        fn token(&self) -> String {
            token(self.home.path())
        }
    }

    fn save(folder: &Path, token: &str) {
        let login = serde_json::json!({"claudeAiOauth": {"refreshToken": token}});
        fs::write(folder.join("new"), login.to_string()).unwrap();
        fs::rename(folder.join("new"), folder.join("login")).unwrap();
    }

    fn backdate(folder: &Path) {
        let file = File::open(folder.join("login")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    fn token(folder: &Path) -> String {
        let login = fs::read(folder.join("login")).unwrap();
        let login: serde_json::Value = serde_json::from_slice(&login).unwrap();
        (login["claudeAiOauth"]["refreshToken"].as_str().unwrap()).into()
    }

    fn is_empty(folder: &Path) -> bool {
        folder.read_dir().unwrap().next().is_none()
    }

    #[test]
    fn the_last_agent_empties_the_folder() {
        for user in SAVINGS.map(User::new) {
            let (first, second) = (user.agent(), user.agent());
            let folder = second.path();
            save(&first.path(), "new");
            drop(first);
            recover_logins(&user.machine);
            assert_eq!([user.token(), token(&folder)], ["new", "new"]);
            drop(second);
            assert!(is_empty(&folder));
        }
    }

    #[test]
    fn whichever_side_loses_a_race_to_refresh_gets_the_winners_token() {
        for user in SAVINGS.map(User::new) {
            let agent = user.agent();
            let (own, users) = (agent.path(), user.home.path().to_owned());
            for (winner, loser, won) in [(&own, &users, "agent's"), (&users, &own, "user's")] {
                save(winner, won);
                backdate(winner);
                save(loser, "");
                agent.keep_in_step().unwrap();
                assert_eq!([user.token(), token(&own)], [won, won]);
            }
        }
    }

    #[test]
    fn an_older_login_that_the_user_puts_back_stays() {
        for user in SAVINGS.map(User::new) {
            let agent = user.agent();
            save(user.home.path(), "other account");
            backdate(user.home.path());
            agent.keep_in_step().unwrap();
            assert_eq!([user.token(), token(&agent.path())], ["other account"; 2]);
        }
    }

    #[test]
    fn a_killed_run_undoes_no_later_login_or_logout() {
        for user in SAVINGS.map(User::new) {
            let folder = user.killed();
            save(&folder, "refreshed");
            backdate(&folder);
            save(user.home.path(), "logged in again");
            recover_logins(&user.machine);
            assert_eq!(user.token(), "logged in again");

            save(&user.killed(), "refreshed");
            fs::remove_file(&user.needs.logins[0]).unwrap();
            recover_logins(&user.machine);
            assert!(is_empty(&folder) && !user.needs.logins[0].exists());
        }
    }

    #[test]
    fn a_token_that_cannot_be_handed_over_is_kept() {
        for user in SAVINGS.map(User::new) {
            let (agent, users) = (user.agent(), &user.needs.logins[0]);
            save(&agent.path(), "refreshed");
            fs::remove_file(users).unwrap();
            fs::create_dir(users).unwrap();
            drop(agent);
            fs::remove_dir(users).unwrap();
            save(user.home.path(), "");
            recover_logins(&user.machine);
            assert_eq!(user.token(), "refreshed");
        }
    }
}
