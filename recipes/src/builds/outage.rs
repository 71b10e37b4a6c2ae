//! Telling an outage from a project that does not build.

/// Whether a failed build's log blames the network or the disk, and not the project.
pub fn is_outage(log: &str) -> bool {
    const SIGNS: [&str; 20] = [
        "error sending request",
        "Request failed after",
        "HTTP status server error",
        "429 Too Many Requests",
        "403 Forbidden",
        "401 Unauthorized",
        "500 Internal Server Error",
        "502 Bad Gateway",
        "503 Service Unavailable",
        "network timeout",
        "error decoding response body",
        "Could not resolve host",
        "Temporary failure in name resolution",
        "after connection broken by",
        "Read timed out",
        "spurious network error",
        "dial tcp",
        "read tcp",
        "TLS handshake timeout",
        "No space left on device",
    ];
    // uv wraps its messages.
    let words: Vec<_> = log.split_whitespace().filter(|word| *word != "│").collect();
    let log = words.join(" ");
    SIGNS.iter().any(|sign| log.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_told_from_a_missing_package() {
        assert!(is_outage("  ├─▶ error sending\n  │   request for url"));
        assert!(!is_outage("Because nothing was not found in the package registry"));
    }
}
