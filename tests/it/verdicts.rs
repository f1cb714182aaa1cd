//! What lands and what does not, through the binary.

mod baselines;
mod browser;
mod command;
mod go;
mod javascript;
mod naming;
mod originals;
mod proofs;
mod python;
mod review;
mod rust;
mod stage;
