//! What the integration tests share.

pub mod model_server;
pub mod tools;
pub mod world;
