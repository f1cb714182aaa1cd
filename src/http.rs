//! The one way to make HTTP requests of Ralph's own.

use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::project::HostPattern;

/// A client for `url` that trusts the system's certificates and takes any status as an answer.
#[expect(
    deprecated,
    reason = "ring lacks only post-quantum key exchange, and aws-lc takes minutes to build"
)]
pub fn agent(url: &str, timeout: Duration, redirects: u32) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let mut config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(redirects)
        .timeout_global(Some(timeout));
    if HostPattern::of_url(url).is_some_and(|host| host.is_loopback()) {
        config = config.proxy(None);
    }
    config.build().into()
}
