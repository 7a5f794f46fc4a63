//! The HTTP clients. All of them trust the system's certificates.

use std::time::Duration;

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

pub const USER_AGENT: &str = concat!("courier/", env!("CARGO_PKG_VERSION"));
const CONNECTING: Duration = Duration::from_secs(30);

/// For Kimi's server and the addresses that the user has configured. It takes no proxy and follows no redirect,
/// so that neither a query nor a key goes anywhere else.
pub fn agent(patience: Duration) -> Agent {
    let config = config().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(patience)).build().into()
}

/// For public files. It sends no secret, so it takes the user's proxy and follows redirects.
pub fn downloader() -> Agent {
    config().timeout_connect(Some(CONNECTING)).build().into()
}

fn config() -> ConfigBuilder<AgentScope> {
    choose_cryptography();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    Agent::config_builder().tls_config(tls).user_agent(USER_AGENT)
}

/// Has every TLS client of this process use `ring`. Call it before making one.
pub fn choose_cryptography() {
    // Its successor adds post-quantum key exchange, at the price of a large C build.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
