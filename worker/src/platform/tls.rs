//! Which TLS library serves HTTPS, and whose roots it trusts.

use ureq::tls::TlsConfig;

#[cfg(target_os = "macos")]
pub fn tls() -> TlsConfig {
    use ureq::tls::{RootCerts, TlsProvider};
    TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(RootCerts::PlatformVerifier)
        .build()
}

#[cfg(not(target_os = "macos"))]
pub fn tls() -> TlsConfig {
    // Its successor adds post-quantum key exchange, at the price of a large C build.
    #[allow(deprecated)]
    let ring = rustls::crypto::ring::default_provider();
    TlsConfig::builder().unversioned_rustls_crypto_provider(ring.into()).build()
}
