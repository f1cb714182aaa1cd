//! Finds changes that weaken the checks or stand in for real work.
