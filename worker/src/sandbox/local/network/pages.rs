//! An index's pages as a build sees them. Any address in one may hold the user's token.

use serde_json::Value;
use slipway_recipes::pattern;
use url::Url;

/// Only the links of an HTML page that came from `address`, each leading where `stand_in` says.
pub fn html(page: &str, address: &Url, mut stand_in: impl FnMut(Url) -> String) -> String {
    let any_tag = pattern!(r#"(?i)<(a|base)\s((?:"[^"]*"|'[^']*'|[^'">])*)>"#);
    let any_attribute = pattern!(r#"([\w-]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s"']+))?"#);
    let (mut base, mut links) = (address.clone(), String::new());
    for tag in any_tag.captures_iter(page) {
        let (mut target, mut facts) = (None, String::new());
        for attribute in any_attribute.captures_iter(&tag[2]) {
            let name = attribute[1].to_ascii_lowercase();
            let value = attribute.get(2).map_or("", |value| value.as_str());
            if name == "href" {
                target = base.join(&unescaped(value.trim_matches(['"', '\'']))).ok();
            } else if name.starts_with("data-") {
                let is_shown = !value.is_empty() && !may_be_address(&unescaped(value));
                facts += &format!(" {name}={}", if is_shown { value } else { "\"\"" });
            }
        }
        match target {
            Some(target) if tag[1].eq_ignore_ascii_case("base") => base = target,
            Some(target) => {
                let link = stand_in(target).replace('&', "&amp;");
                let name = link.split('#').next().and_then(|path| path.rsplit('/').next());
                links += &format!("<a href=\"{link}\"{facts}>{}</a>\n", name.unwrap_or(""));
            }
            None => {}
        }
    }
    format!("<!DOCTYPE html>\n<html><body>\n{links}</body></html>\n")
}

/// The same for JSON, where each `url` is a link. What is not JSON gives nothing.
pub fn json(page: &str, address: &Url, stand_in: impl FnMut(Url) -> String) -> String {
    rewritten(page, address, "url", may_be_address, stand_in)
}

/// The same for packages' manifests, whose names and paths have slashes too, and must stay.
pub fn manifests(
    page: &str,
    address: &Url,
    key: &str,
    stand_in: impl FnMut(Url) -> String,
) -> String {
    let folders = Vec::from_iter(address.path().split('/').filter(|part| !part.is_empty()));
    let above = folders
        .split_last()
        .map(|(_, above)| format!("/{}/", above.join("/")))
        .filter(|own| own != "//");
    let own = Vec::from_iter(
        address.host_str().into_iter().chain(address.query()).chain(above.as_deref()),
    );
    rewritten(
        page,
        address,
        key,
        |text| text.contains(['/', '?']) && own.iter().any(|part| text.contains(part)),
        stand_in,
    )
}

fn rewritten(
    page: &str,
    address: &Url,
    link_key: &str,
    may_be_address: impl Fn(&str) -> bool,
    mut stand_in: impl FnMut(Url) -> String,
) -> String {
    let Ok(mut whole) = serde_json::from_str::<Value>(page) else { return String::new() };
    let mut pending = vec![(false, &mut whole)];
    while let Some((is_link, value)) = pending.pop() {
        match value {
            Value::String(text) if is_link => {
                *text = address.join(text).map(&mut stand_in).unwrap_or_default();
            }
            Value::String(text) if may_be_address(text) => *text = "hidden".into(),
            Value::Array(items) => pending.extend(items.iter_mut().map(|item| (false, item))),
            Value::Object(fields) => {
                fields.retain(|key, _| !may_be_address(key));
                pending.extend(fields.iter_mut().map(|(key, value)| (key == link_key, value)));
            }
            _ => {}
        }
    }
    whole.to_string()
}

fn may_be_address(text: &str) -> bool {
    text.contains(['/', '?'])
}

/// The entities that a URL can need.
fn unescaped(text: &str) -> String {
    let entity = pattern!(r"&(?:amp|#(\d+)|#[xX]([[:xdigit:]]+));");
    let character = |found: &regex::Captures| {
        let number = |group, radix| u32::from_str_radix(found.get(group)?.as_str(), radix).ok();
        number(1, 10).or(number(2, 16)).and_then(char::from_u32).unwrap_or('&').to_string()
    };
    entity.replace_all(text, character).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Rewrite = fn(&str, &Url, &mut dyn FnMut(Url) -> String) -> String;

    fn seen(rewrite: Rewrite, page: &str) -> (String, Vec<String>) {
        let (address, mut links) = ("http://index/TOKEN/simple/a/".parse().unwrap(), Vec::new());
        let shown = rewrite(page, &address, &mut |link| {
            links.push(link.to_string());
            "/link/a.whl#hash".into()
        });
        assert!(!shown.contains("TOKEN"), "{shown}");
        (shown, links)
    }

    #[test]
    fn a_package_s_manifest_keeps_its_names_and_paths_and_no_address_of_the_index() {
        let page = r#"{"name": "@a/b", "main": "lib/b.js", "home": "http://index/TOKEN/", "dist": {"tarball": "b.tgz"}}"#;
        let (shown, links) =
            seen(|page, address, link| manifests(page, address, "tarball", link), page);
        assert_eq!(links, ["http://index/TOKEN/simple/a/b.tgz"]);
        assert!(
            shown.starts_with(r#"{"name":"@a/b","main":"lib/b.js","home":"hidden""#),
            "{shown}"
        );
    }

    #[test]
    fn an_html_page_keeps_its_links_and_their_facts_and_no_address() {
        let page = "<title>/TOKEN/</title><A data-requires-python='>=3' HREF=../../a&#43;1.whl data-yanked>\
            /TOKEN/a</A><base href='/TOKEN/files/'><a\nhref=\"b.whl?x=1&amp;y=2#z\" data-provenance=\"/TOKEN/p\">b</a>";
        let (shown, links) = seen(|page, address, link| html(page, address, link), page);
        assert_eq!(
            links,
            ["http://index/TOKEN/a+1.whl", "http://index/TOKEN/files/b.whl?x=1&y=2#z"]
        );
        let first =
            r#"<a href="/link/a.whl#hash" data-requires-python='>=3' data-yanked="">a.whl</a>"#;
        assert!(shown.contains(first), "{shown}");
    }

    #[test]
    fn so_does_a_json_page() {
        let page = r#"{"meta":{"tracks":["http://index/TOKEN/"]},"files":[{"url":"\/TOKEN\/a.whl","size":1}]}"#;
        let (shown, links) = seen(|page, address, link| json(page, address, link), page);
        assert_eq!(links, ["http://index/TOKEN/a.whl"]);
        assert!(shown.ends_with(r#""files":[{"url":"/link/a.whl#hash","size":1}]}"#), "{shown}");
    }
}
