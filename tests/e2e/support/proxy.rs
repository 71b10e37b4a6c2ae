//! Shows whether a client goes through `HTTPS_PROXY`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use super::project::Project;
use super::wait_until;

const TLS_HANDSHAKE: u8 = 0x16;

/// Starts `command` with one port as both its proxy and the server that `url_variable` names.
/// Gives what it asks the proxy before it starts TLS, which is nothing if it comes directly.
pub fn request_before_tls(project: &Project, command: &mut Command, url_variable: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    command.env(url_variable, format!("https://{address}"));
    command.env("HTTPS_PROXY", format!("http://me:word@{address}"));
    command.env_remove("https_proxy").env_remove("NO_PROXY").env_remove("no_proxy");
    let _client = project.spawn(command, "proxied.log");

    listener.set_nonblocking(true).unwrap();
    let mut connection = None;
    wait_until("the client connects", || {
        connection = listener.accept().ok();
        connection.is_some()
    });
    let (mut reader, mut request) = (BufReader::new(connection.unwrap().0), String::new());
    if reader.fill_buf().unwrap()[0] != TLS_HANDSHAKE {
        while !request.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut request).unwrap(), 0, "{request}");
        }
        reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    }
    let mut first = [0];
    reader.read_exact(&mut first).unwrap();
    assert_eq!(first, [TLS_HANDSHAKE]);
    request
}

pub fn assert_asks_for_a_tunnel(request: &str) {
    // The login is `me:word`.
    assert!(request.starts_with("CONNECT 127.0.0.1:"), "it went round the proxy: {request}");
    assert!(request.contains("Basic bWU6d29yZA=="), "{request}");
}
