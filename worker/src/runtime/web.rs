//! The HTTP client for Kimi's server and for the addresses that the user has configured.

use std::time::Duration;

use ureq::Agent;

use crate::platform;

/// It takes no proxy and follows no redirect, so that neither a query nor a key goes anywhere else.
pub fn agent(patience: Duration) -> Agent {
    Agent::config_builder()
        .tls_config(platform::tls())
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(patience))
        .user_agent(concat!("courier/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}
