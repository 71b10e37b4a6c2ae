//! The indexes that the user configured, behind stand-in addresses.
//!
//! Any part of an index's URL may be a token, so a build never sees one. It can read what lies below
//! that URL, and what the index's pages link to.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Limited};
use hyper::header::{self, HeaderMap, HeaderName};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use slipway_recipes::pattern;
use slipway_recipes::plan::Registry;
use url::Url;

use super::pages;
use super::routes::{Body, Chooser, Routes, Trouble, bare, body, unreachable};

const MAX_REDIRECTS: usize = 10;
const MAX_PAGE_BYTES: usize = 128 << 20;
/// An installer adds this to a file's link, to get its metadata alone.
const METADATA: &str = ".metadata";
const ASKED: [HeaderName; 3] = [header::ACCEPT, header::RANGE, header::USER_AGENT];
const ANSWERED: [HeaderName; 5] = [
    header::ACCEPT_RANGES,
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_RANGE,
    header::CONTENT_TYPE,
];

#[derive(Default)]
pub struct Mirrors {
    /// The user's variables, as a build gets them.
    pub variables: BTreeMap<String, String>,
    /// `None` is no URL. Asking it fails, so that no public index answers in its place.
    indexes: Vec<Option<Url>>,
    archive_key: Option<&'static str>,
    gateway: String,
    /// What pages have linked to, each with its index. The hash is keyed, and so tells nothing.
    links: Mutex<HashMap<u64, (Url, Url)>>,
}

impl Mirrors {
    /// `gateway` is the origin under which a build reaches these.
    pub fn new(
        registry: &Registry,
        setting: impl Fn(&str) -> Option<String>,
        gateway: &str,
    ) -> Self {
        let (archive_key, separators) = (registry.archive_key, registry.mirror_separators);
        let mut mirrors = Self { archive_key, gateway: gateway.into(), ..Self::default() };
        for (name, in_build) in registry.mirror_variables {
            let Some(value) = setting(name).filter(|value| !value.trim().is_empty()) else {
                continue;
            };
            let mut shown = String::new();
            for part in value.split_inclusive(separators) {
                let entry = part.trim_end_matches(separators);
                shown += &mirrors.stand_in(entry.trim(), gateway);
                shown += &part[entry.len()..];
            }
            mirrors.variables.insert(in_build.to_string(), shown);
        }
        mirrors
    }

    fn stand_in(&mut self, entry: &str, gateway: &str) -> String {
        // An index may be given a name, as in `name=https://…`.
        let entry = pattern!(r"^[\w.-]+=").replace(entry, "");
        if ["", "direct", "off"].contains(&&*entry) {
            return entry.into();
        }
        let scheme =
            if entry.contains("://") || entry.starts_with(['/', '.']) { "" } else { "https://" };
        self.indexes.push(Url::parse(&format!("{scheme}{entry}")).ok().filter(is_web));
        format!("{gateway}/index/{}", self.indexes.len() - 1)
    }

    pub async fn answer(
        &self,
        request: &Parts,
        routes: &Routes,
    ) -> Result<Response<Body>, Trouble> {
        let is_read = [Method::GET, Method::HEAD].contains(&request.method);
        let found = self.real(request.uri.path()).filter(|_| is_read);
        let (index, mut url) =
            found.ok_or_else(|| unreachable("the index has no such web address"))?;
        for _ in 0..MAX_REDIRECTS {
            let response = fetch(&index, url.clone(), request, routes).await?;
            let next = response.headers().get(header::LOCATION);
            match next.and_then(|next| url.join(next.to_str().ok()?).ok()).filter(is_web) {
                Some(next) if response.status().is_redirection() => url = next,
                _ if response.status().is_success() => {
                    return self.shown(response, &index, &url).await;
                }
                // A page of errors may quote the address.
                _ => return Ok(bare(response.status())),
            }
        }
        Err(unreachable("the index redirects without end"))
    }

    /// The index and the URL that a stand-in's path stands for.
    fn real(&self, path: &str) -> Option<(Url, Url)> {
        let [_, kind, number, rest] = Vec::from_iter(path.splitn(4, '/'))[..] else { return None };
        if kind == "link" {
            let (index, mut url) = self.links().get(&number.parse().ok()?)?.clone();
            if rest.ends_with(METADATA) && !url.path().ends_with(METADATA) {
                url.set_path(&format!("{}{METADATA}", url.path()));
            }
            return Some((index, url));
        }
        let index = self.indexes.get(number.parse::<usize>().ok()?)?.clone()?;
        let plain = percent_decode_str(rest).decode_utf8_lossy();
        let climbs = plain.contains('%') || plain.split(['/', '\\', ';']).any(|part| part == "..");
        let mut url = index.clone();
        url.set_path(&format!("{}/{rest}", index.path().trim_end_matches('/')));
        (!climbs).then_some((index, url))
    }

    async fn shown(
        &self,
        response: Response<Body>,
        index: &Url,
        url: &Url,
    ) -> Result<Response<Body>, Trouble> {
        let (real, content) = response.into_parts();
        let mut shown = bare(real.status);
        let kind = real.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let kind = kind.unwrap_or("").to_ascii_lowercase();
        if !["html", "json", "multipart"].iter().any(|word| kind.contains(word)) {
            *shown.headers_mut() = only(&ANSWERED, &real.headers);
            return Ok(shown.map(|_| content));
        }
        // A part of a page could not be told from its addresses.
        if real.status == StatusCode::PARTIAL_CONTENT {
            return Ok(bare(StatusCode::RANGE_NOT_SATISFIABLE));
        }
        let page =
            Limited::new(content, MAX_PAGE_BYTES).collect().await.map_err(unreachable)?.to_bytes();
        let (text, link) = (String::from_utf8_lossy(&page), |target| self.link(index, target));
        let page = match (kind.contains("json"), self.archive_key) {
            (true, Some(key)) => {
                pages::manifests(&text, url, key, |target| self.gateway.clone() + &link(target))
            }
            (true, None) => pages::json(&text, url, link),
            (false, _) => pages::html(&text, url, link),
        };
        *shown.headers_mut() = only(&[header::CONTENT_TYPE], &real.headers);
        Ok(shown.map(|_| body(page)))
    }

    /// Installers read a file's name and its hash from its link.
    fn link(&self, index: &Url, target: Url) -> String {
        let name = target.path().rsplit('/').next().unwrap_or("");
        let name = if index.path().split('/').any(|part| part == name) { "" } else { name };
        let hash = target.fragment().map(|hash| format!("#{hash}")).unwrap_or_default();
        let mut links = self.links();
        let number = links.hasher().hash_one((index, &target));
        let link = format!("/link/{number}/{name}{hash}");
        links.extend(is_web(&target).then(|| (number, (index.clone(), target))));
        link
    }

    fn links(&self) -> MutexGuard<'_, HashMap<u64, (Url, Url)>> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Only the index's own origin is the user's choice, and only it gets the index's login and query.
async fn fetch(
    index: &Url,
    mut url: Url,
    asked: &Parts,
    routes: &Routes,
) -> Result<Response<Body>, Trouble> {
    let is_own = url.origin() == index.origin();
    if is_own && url.query().is_none() {
        url.set_query(index.query());
    }
    let mut request = Request::new(body(""));
    (*request.method_mut(), *request.headers_mut()) =
        (asked.method.clone(), only(&ASKED, &asked.headers));
    let headers = request.headers_mut();
    headers.insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static("identity"));
    if let Some(login) = login_in(&url).or_else(|| login_in(index).filter(|_| is_own)) {
        headers.insert(header::AUTHORIZATION, login.parse().map_err(unreachable)?);
    }
    routes.send(&url, request, if is_own { Chooser::User } else { Chooser::Build }).await
}

fn login_in(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or(""));
    let bytes = Vec::from_iter(percent_decode_str(&login));
    (login != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(bytes)))
}

fn is_web(url: &Url) -> bool {
    ["http", "https"].contains(&url.scheme())
}

fn only(names: &[HeaderName], headers: &HeaderMap) -> HeaderMap {
    names.iter().filter_map(|name| Some((name.clone(), headers.get(name)?.clone()))).collect()
}

#[cfg(test)]
mod tests {
    use slipway_recipes::languages::all_tools;

    use super::*;

    fn mirrors(language: &str, settings: &[(&str, &str)]) -> Mirrors {
        let tools = all_tools().find(|tools| tools.title == language).unwrap();
        let setting = |name: &str| Some(settings.iter().find(|set| set.0 == name)?.1.to_owned());
        Mirrors::new(tools.registry, setting, "http://gate")
    }

    #[test]
    fn a_build_gets_stand_ins_for_its_own_language_s_indexes_alone() {
        let settings = [
            ("GOPROXY", "https://a/TOKEN/,b.test/TOKEN|http://TOKEN@[,direct"),
            ("PIP_INDEX_URL", "https://me:TOKEN,a@c/simple"),
            ("UV_DEFAULT_INDEX", "own=https://d/simple?key=TOKEN"),
        ];
        for (language, expected) in [
            ("Go", "GOPROXY=http://gate/index/0,http://gate/index/1|http://gate/index/2,direct"),
            ("Python", "PIP_INDEX_URL=http://gate/index/1 UV_DEFAULT_INDEX=http://gate/index/2"),
            ("Rust", ""),
        ] {
            let variables = mirrors(language, &settings).variables.into_iter();
            let shown = Vec::from_iter(variables.map(|(name, value)| format!("{name}={value}")));
            assert_eq!(shown.join(" "), expected);
        }
        let real = |language, path| Some(mirrors(language, &settings).real(path)?.1.to_string());
        assert_eq!(real("Go", "/index/0/m/@v/list").unwrap(), "https://a/TOKEN/m/@v/list");
        assert_eq!(real("Go", "/index/1/m").unwrap(), "https://b.test/TOKEN/m");
        assert_eq!(real("Python", "/index/2/six/").unwrap(), "https://d/simple/six/?key=TOKEN");
        for path in
            ["/index/2/m", "/index/0/../a", "/index/0/%2e%2E/a", "/index/0/..%2fa", "/link/1/a"]
        {
            assert_eq!(real("Go", path), None, "{path}");
        }
    }
}
