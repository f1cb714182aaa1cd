//! Decides whether a tree is good enough to land.

pub mod baseline;

pub mod excerpt;

pub mod integrity;

pub mod readers;

pub mod visual;
