//! `ralph run` and the commands around it, through the binary.

mod agents;
mod basics;
mod branches;
mod checkouts;
mod crashes;
mod kit;
mod merging;
mod options;
mod real;
mod stepping_in;
