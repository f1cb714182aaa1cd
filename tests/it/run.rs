//! `ralph run` and the commands around it, through the binary.

mod agents;
mod basics;
mod branches;
mod chaos;
mod checkouts;
mod crashes;
mod keeping;
mod kit;
mod leaks;
mod limits;
mod merging;
mod open_files;
mod options;
mod parallel;
mod real;
mod reruns;
mod rounds;
mod second_thoughts;
mod security;
mod sleep;
mod soak;
mod stepping_in;
mod stored;
