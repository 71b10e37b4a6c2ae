//! The report's file: a fixed page, then its data in chunks.
//!
//! A chunk is a JSON array, gzipped, in base64. The browser's HTML parser therefore never sees
//! text from a repository.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use slipway_recipes::digest::Digest;

const BODY: &str = include_str!("assets/page.html");
const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = concat!(
    include_str!("assets/common.js"),
    include_str!("assets/pager.js"),
    include_str!("assets/rows.js"),
    include_str!("assets/overview.js"),
    include_str!("assets/repositories.js"),
    include_str!("assets/causes.js"),
    include_str!("assets/story.js"),
    include_str!("assets/filters.js"),
    include_str!("assets/list.js"),
    include_str!("assets/main.js"),
);

/// Large enough to compress well, and small enough to decode between two frames.
const CHUNK_BYTES: usize = 256 << 10;

pub const TITLE: &str = "<title>Slipway report</title>";
pub const END: &str = "</body>\n</html>\n";

/// The page up to the first chunk. Its script is a module, so it runs only after every chunk has
/// been parsed.
pub fn start() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(Digest::of(text).as_bytes()));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         style-src 'sha256-{style}'; script-src 'sha256-{script}'; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         {TITLE}\n<style>{STYLE}</style>\n\
         <script type=\"module\">{SCRIPT}</script>\n</head>\n<body>\n{BODY}"
    )
}

/// Collects items of one kind until they are written to the page.
pub struct Chunk {
    kind: &'static str,
    json: Vec<u8>,
    /// The row of the list that its first item belongs to.
    pub first: u64,
    pub items: u64,
}

impl Chunk {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, json: Vec::new(), first: 0, items: 0 }
    }

    pub fn push(&mut self, row: u64, item: &impl Serialize) -> io::Result<()> {
        if self.items == 0 {
            self.first = row;
        }
        self.json.push(if self.items == 0 { b'[' } else { b',' });
        self.items += 1;
        Ok(serde_json::to_writer(&mut self.json, item)?)
    }

    pub fn is_full(&self) -> bool {
        self.json.len() >= CHUNK_BYTES
    }

    /// Returns the items as one HTML element, and empties the chunk. With no items, returns "".
    pub fn take(&mut self) -> io::Result<String> {
        let Self { kind, json, first, items } = std::mem::replace(self, Self::new(self.kind));
        if items == 0 {
            return Ok(String::new());
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(&json)?;
        gzip.write_all(b"]")?;
        let data = STANDARD.encode(gzip.finish()?);
        Ok(format!(
            "<script type=\"text/plain\" data-kind=\"{kind}\" data-first=\"{first}\">{data}</script>\n"
        ))
    }
}
