//! `ralph dashboard`: its server, and its page in real Chromium.

mod browser;
mod page;
mod served;
mod server;
