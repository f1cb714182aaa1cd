//! What the integration tests share.

mod loopback;
pub mod model_server;
mod script;
pub mod tools;
pub mod world;

pub use loopback::Loopback;
pub use script::write_script;
