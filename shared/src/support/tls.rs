//! The cryptography behind every TLS connection.

/// Call before making any client. Calling it again does nothing.
pub fn install() {
    // ring lacks post-quantum key exchange, but builds in seconds with only a C compiler.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
