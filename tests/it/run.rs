//! `ralph run` and the commands around it, through the binary.

mod basics;
