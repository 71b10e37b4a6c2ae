//! Which servers a project's tests need, by its CI and by how its tests fail.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};
use regex::Regex;

use crate::base::tree::{FileTree, file_name};
use crate::builds::cause::Cause;
use crate::builds::spec::{Adjustment, Service};
use crate::language::ci::workflows;
use crate::language::states::States;
use crate::pattern;
use crate::vocabulary::{Profile, ServiceKind};

/// How each shows: as an image with its major version, in a variable, in code, and in a failure.
struct Signs {
    image: fn() -> &'static Regex,
    variable: fn() -> &'static Regex,
    word: fn() -> &'static Regex,
    failure: fn() -> &'static Regex,
}

fn signs(kind: ServiceKind) -> Signs {
    match kind {
        ServiceKind::Postgres => Signs {
            image: || pattern!(r"^(?:[\w.-]+/)*postgres(?:ql)?(?::(\d*)\S*)?$"),
            variable: || {
                pattern!(
                    r"^PG[A-Z]|POSTGRES|_PG_|^PG_|PSYCOPG|=postgres(ql)?[+:]|=.*\b(user|host)=postgres\b"
                )
            },
            word: || pattern!(r"(?i)postgres|psycopg|asyncpg|\bpgx?\b"),
            failure: || {
                pattern!(
                    r"(?i)(:|port )5432\b[ -~]{0,60}refused|refused[ -~]{0,160}\b5432\b|call failed[ -~]{0,20}\b5432\b|\.s\.PGSQL\.5432|skip[ -~]{0,60}(postgres|\bpg_|dsn\b)"
                )
            },
        },
        ServiceKind::Mysql => Signs {
            image: || pattern!(r"^(?:[\w.-]+/)*(?:mysql|mariadb)(?::(\d*)\S*)?$"),
            variable: || pattern!(r"MYSQL|MARIADB|=(mysql|mariadb)[+:]"),
            word: || pattern!(r"(?i)mysql|mariadb"),
            failure: || {
                pattern!(
                    r"(?i)can't connect to (local )?(mysql )?server|:3306\b[ -~]{0,60}refused|refused[ -~]{0,40}\b3306\b|skip[ -~]{0,60}(mysql|mariadb)"
                )
            },
        },
        ServiceKind::Redis => Signs {
            image: || {
                pattern!(
                    r"^(?:[\w.-]+/)*(?:redis(?:-server|-stack|-stack-server)?|valkey)(?::(\d*)\S*)?$"
                )
            },
            variable: || pattern!(r"REDIS\w*(URL|URI|HOST|PORT|ADDR|DSN)|=redis://"),
            word: || pattern!(r"(?i)redis|valkey"),
            failure: || {
                pattern!(
                    r"(?i)connecting to \S+:6379|:6379\b[ -~]{0,60}refused|refused[ -~]{0,40}\b6379\b|call failed[ -~]{0,20}\b6379\b|skip[ -~]{0,60}redis[ -~]{0,30}(running|server|unavailable|not available)"
                )
            },
        },
        ServiceKind::Httpbin => Signs {
            image: || pattern!(r"^(?:[\w.-]+/)+(?:go-)?httpbin(?::()\S*)?$"),
            variable: || pattern!(r"HTTPBIN"),
            word: || pattern!(r"(?i)httpbin"),
            failure: || pattern!(r"httpbin\.org|HTTPBIN\w*"),
        },
    }
}

pub(super) fn causes(log: &str) -> Vec<Cause> {
    let shown = ServiceKind::ALL
        .iter()
        .filter(|kind| !log.is_empty() && (signs(**kind).failure)().is_match(log));
    shown.map(|kind| Cause::Service(*kind)).collect()
}

/// What a project's CI says of servers.
pub(super) struct Declared<'a> {
    tree: &'a FileTree,
    year: i32,
    /// The words that could be an image, or a port.
    words: Vec<String>,
    variables: Vec<(String, String)>,
}

impl<'a> Declared<'a> {
    pub fn read(tree: &'a FileTree, committed: NaiveDate) -> Self {
        let (mut words, mut variables) = (Vec::new(), Vec::new());
        for workflow in workflows(tree) {
            let commands = workflow.commands.lines().filter(|line| line.contains("docker run"));
            let given = Vec::from_iter(commands.flat_map(str::split_whitespace).map(String::from));
            let is_of_a_service = |(key, value): &(String, String)| {
                ["services", "image", "ports"].contains(&key.as_str())
                    || pattern!(r"^[a-z]+:\d[\w.-]*$").is_match(value)
            };
            variables.extend(workflow.variables);
            variables.extend(
                given
                    .iter()
                    .filter_map(|word| word.split_once('='))
                    .map(|(name, value)| (name.into(), value.into())),
            );
            // A value with a quote, or one that is looked up, is no plain assignment.
            variables.extend(
                workflow
                    .settings
                    .iter()
                    .filter(|(key, _)| pattern!(r"^[A-Z][A-Z0-9_]+$").is_match(key))
                    .cloned(),
            );
            words.extend(
                workflow.settings.into_iter().filter(is_of_a_service).map(|(_, value)| value),
            );
            words.extend(given);
        }
        Self { tree, year: committed.year(), words, variables }
    }

    /// Those to start with: the profile's, or else CI's. Where CI has several, most serve optional
    /// parts, and only those count that the change mentions.
    pub fn first(&self, states: &States, profile: &Profile) -> Vec<Adjustment> {
        if let Some(given) = &profile.services {
            return given.iter().map(|kind| self.adding(*kind, true)).collect();
        }
        let has_image = |kind: &ServiceKind| {
            self.words.iter().any(|word| (signs(*kind).image)().is_match(word))
        };
        let mut kinds = Vec::from_iter(ServiceKind::ALL.iter().copied().filter(has_image));
        if kinds.len() > 1 {
            let changed = || {
                states
                    .fix
                    .iter()
                    .chain(states.private.iter())
                    .filter(|(path, _)| states.layout.is_code(path))
            };
            kinds.retain(|kind| {
                changed().any(|(_, file)| (signs(*kind).word)().is_match(&file.text()))
            });
        }
        kinds.into_iter().map(|kind| self.adding(kind, false)).collect()
    }

    /// A name such as `DATABASE_URL` may switch the tests to another database, so it is set only if
    /// that `is_needed`.
    pub fn adding(&self, kind: ServiceKind, is_needed: bool) -> Adjustment {
        let (image, variable) = ((signs(kind).image)(), (signs(kind).variable)());
        let majors =
            self.words.iter().filter_map(|word| Some(image.captures(word)?.get(1)?.as_str()));
        let mut service = Service::new(kind, &Vec::from_iter(majors), self.year);
        service.port = self.port(service.port);
        let mut variables = BTreeMap::new();
        for (name, value) in &self.variables {
            // Our server has no TLS, and CI's options may be for another that speaks its protocol.
            let is_own = variable.is_match(&format!("{name}={value}"))
                && crate::languages::is_test_variable(name)
                && !pattern!(r"_(VERSION|IMAGE|TAG|IMPL|ARGS|METHOD)$|^PGDATA$|OPTIONS$|SSL")
                    .is_match(name);
            if let Some(value) = local(name, value, service.port).filter(|_| is_own) {
                note_accounts(&mut service, (name, &value), &self.variables);
                if is_needed || variable.is_match(name) {
                    variables.entry(name.clone()).or_insert(value);
                }
            }
        }
        match kind {
            // A client would look for a socket in a folder that only root can write in.
            ServiceKind::Postgres => {
                variables.entry("PGHOST".into()).or_insert("localhost".into());
            }
            ServiceKind::Httpbin => {
                let address = format!("http://localhost:{}", service.port);
                let own = self.read_by_the_tests().filter(|name| !variables.contains_key(name));
                variables.extend(Vec::from_iter(own.map(|name| (name, address.clone()))));
            }
            _ => {}
        }
        Adjustment::Service(service, variables)
    }

    /// Where CI publishes the server's `usual` port.
    fn port(&self, usual: u16) -> u16 {
        let published = self
            .words
            .iter()
            .filter_map(|word| word.strip_suffix(&format!(":{usual}"))?.parse().ok());
        published
            .filter(|port: &u16| *port >= 1024)
            .min_by_key(|port| *port != usual)
            .unwrap_or(usual)
    }

    /// The variables through which the tests can be given another echo server than the public one.
    fn read_by_the_tests(&self) -> impl Iterator<Item = String> {
        let tests = self
            .tree
            .iter()
            .filter(|(path, _)| path.contains("test") && !file_name(path).starts_with('.'));
        tests.flat_map(|(_, file)| {
            let (text, read) =
                (file.text(), pattern!(r#"(?:["']|env\.)(HTTPBIN(?:_BASE)?(?:_UR[LI])?)\b"#));
            Vec::from_iter(read.captures_iter(&text).map(|found| found[1].to_owned()))
        })
    }
}

/// A value of CI's as it must be for a server on loopback. `None` if only CI could work it out.
fn local(name: &str, value: &str, port: u16) -> Option<String> {
    let port = port.to_string();
    let value = pattern!(r"\$\{\{[^}]*\.ports\b[^}]*\}\}").replace_all(value, &port);
    let host =
        pattern!(r"(@|://|\bhost=)(?:postgres(?:ql)?|mysql|mariadb|redis|db|httpbin)(:\d+|/|\s|$)");
    let value = host.replace_all(&value, "${1}localhost$2");
    let value = match name {
        _ if pattern!(r"HOST(NAME)?$").is_match(name) => "127.0.0.1".into(),
        _ if name.contains("HTTPBIN") && value.starts_with("http") => {
            format!("http://localhost:{port}{}", if value.ends_with('/') { "/" } else { "" })
        }
        _ => value.into_owned(),
    };
    (!value.is_empty() && !value.contains(['$', '{', '\n'])).then_some(value)
}

/// Only plain names and passwords are taken, since they go into SQL.
fn note_accounts(service: &mut Service, (name, value): (&str, &str), all: &[(String, String)]) {
    let is_plain = |text: &&str| pattern!(r"^[\w.!@#%+-]{0,32}$").is_match(text);
    let in_address =
        |pattern: &Regex| Some(pattern.captures(value)?.iter().skip(1).flatten().next()?.as_str());
    let of = |name: &str| all.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str());
    let (user, password) = match name.strip_suffix("USER") {
        Some(start) => (Some(value), of(&format!("{start}PASSWORD"))),
        None if name.ends_with("_ROOT_PASSWORD") => (Some("root"), Some(value)),
        None => (
            in_address(pattern!(r"://([^:@/]+)(?::[^@]*)?@|\buser=(\S+)")),
            in_address(pattern!(r"://[^:@/]+:([^@]*)@")),
        ),
    };
    if let Some(user) = user.filter(is_plain) {
        let known = service.users.entry(user.into()).or_default();
        *known = password.filter(is_plain).map_or(known.clone(), String::from);
    }
    let named = pattern!(r"(_DB|DATABASE|_DB_?NAME)$").is_match(name).then_some(value);
    let database = named.or(in_address(pattern!(r"://[^/]+/([^?/]+)|\bdbname=(\S+)")));
    service.databases.extend(database.filter(is_plain).map(String::from));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::detect::states_of;

    fn first(path: &str, workflow: &str, fix: &str) -> Vec<String> {
        let states =
            states_of(&[(path, workflow), ("a/__init__.py", "")], &[("a/__init__.py", fix)]);
        let declared = Declared::read(&states.start, "2024-06-01".parse().unwrap());
        let told = |change| match change {
            Adjustment::Service(Service { kind, version, port, users, databases }, variables) => {
                format!("{kind} {version} {port} {users:?} {databases:?} {variables:?}")
                    .replace('"', "")
            }
            other => panic!("{other}"),
        };
        declared.first(&states, &Profile::default()).into_iter().map(told).collect()
    }

    #[test]
    fn ci_s_server_comes_with_its_accounts_and_the_variables_that_lead_to_it() {
        let github = "services:\n  db:\n    image: postgres:14-alpine\n    ports: ['5433:5432']\n    \
            env: {POSTGRES_USER: me, POSTGRES_DB: \"a'; DROP\"}\nenv:\n  DATABASE_URL: postgres://you:pw@db:5433/ours\n  \
            TEST_PG_PORT: ${{ job.services.db.ports[5432] }}\n  PG_SECRET: ${{ secrets.A }}\n  PGOPTIONS: -c a=b";
        assert_eq!(
            first(".github/workflows/a.yml", github, "A = 1"),
            [
                "postgres 14.23 5433 {me: , you: pw} {ours} {PGHOST: localhost, POSTGRES_DB: a'; DROP, POSTGRES_USER: me, TEST_PG_PORT: 5433}"
            ]
        );
        let by_hand = "run: docker run -d -e MYSQL_ROOT_PASSWORD=pw mariadb:11";
        assert_eq!(
            first(".github/workflows/a.yml", by_hand, "A = 1"),
            ["mysql 8.0.33 3306 {root: pw} {} {MYSQL_ROOT_PASSWORD: pw}"]
        );
        let several = "services: [redis-server, mysql]\nenv: [REDIS_URL=redis://redis/]";
        assert_eq!(
            first(".travis.yml", several, "import redis"),
            ["redis 7.2.11 6379 {} {} {REDIS_URL: redis://localhost/}"]
        );
        assert!(first(".travis.yml", several, "A = 1").is_empty());
        assert!(first(".travis.yml", "script: pip install redis mysql", "import redis").is_empty());
    }

    #[test]
    fn a_refused_connection_or_a_skip_names_its_server() {
        for (log, expected) in [
            ("Error 111 connecting to localhost:6379. Connection refused.", "redis"),
            ("Error: connect ECONNREFUSED 127.0.0.1:6379", "redis"),
            ("dial tcp 127.0.0.1:5432: connect: connection refused", "postgres"),
            (
                "connection to server at \"127.0.0.1\", port 5432 failed: Connection refused",
                "postgres",
            ),
            ("Skipped: skipping test as no --test-dsn", "postgres"),
            ("(2003, \"Can't connect to MySQL server on 'localhost'\")", "mysql"),
            ("HTTPConnectionPool(host='httpbin.org', port=80): Max retries exceeded", "httpbin"),
            ("assert parse('redis://a:6379') == 5432", ""),
        ] {
            assert_eq!(causes(log), Vec::from_iter(expected.parse().map(Cause::Service)), "{log}");
        }
    }
}
