//! Confinement, through `Job`, under each Linux back end.
#![cfg(target_os = "linux")]

mod ahead;
mod forbidden;
mod ordinary;
mod rig;
mod running;
mod settings;

/// Makes a test of `$scenario` for each back end, as each of the users.
macro_rules! under_each_backend {
    ($scenario:ident, $($user:ident),+) => {
        mod $scenario {
            $(mod $user {
                use crate::sandbox::rig::isolated;

                #[test]
                fn bubblewrap() {
                    isolated(stringify!($user), "bubblewrap", super::super::$scenario);
                }

                #[test]
                fn landlock() {
                    isolated(stringify!($user), "landlock", super::super::$scenario);
                }

                #[test]
                fn landlock_minimal() {
                    isolated(stringify!($user), "landlock-minimal", super::super::$scenario);
                }
            })+
        }
    };
}
use under_each_backend;
