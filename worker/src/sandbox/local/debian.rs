//! The host's dpkg and apt, used without root. The only user of either.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use slipway_recipes::pattern;
use slipway_recipes::text::tail;
use slipway_shared::support::fault::{Fault, OrFault, Result};

/// The packages that are installed on the host.
pub struct Installed {
    packages: BTreeMap<String, Package>,
    /// The package behind each virtual name.
    providers: BTreeMap<String, String>,
}

struct Package {
    /// With its architecture, where dpkg needs that.
    id: String,
    is_required: bool,
    /// For each need, the names that would meet it.
    needs: Vec<Vec<String>>,
}

impl Installed {
    /// `None` on a host that has no dpkg.
    pub fn read() -> Option<Self> {
        let own = output(Command::new("dpkg").arg("--print-architecture")).ok()?;
        let format = "${db:Status-Status}\t${Architecture}\t${binary:Package}\t${Essential} ${Priority}\t${Provides}\t${Pre-Depends},${Depends}\n";
        let listing =
            output(Command::new("dpkg-query").args(["--show", "--showformat", format])).ok()?;
        Some(Self::parse(&listing, own.trim())).filter(|all| all.packages.contains_key("libc6"))
    }

    fn parse(listing: &str, own_architecture: &str) -> Self {
        let name = |text: &str| {
            Some(text.trim().split([' ', ':']).next()?.to_owned()).filter(|name| !name.is_empty())
        };
        let (mut packages, mut providers) = (BTreeMap::new(), BTreeMap::new());
        for line in listing.lines() {
            let ["installed", architecture, id, rank, provides, needs] =
                Vec::from_iter(line.split('\t'))[..]
            else {
                continue;
            };
            let Some(own) = name(id).filter(|_| ["all", own_architecture].contains(&architecture))
            else {
                continue;
            };
            for provided in provides.split(',').filter_map(name) {
                providers.entry(provided).or_insert(own.clone());
            }
            let needs =
                needs.split(',').map(|need| need.split('|').filter_map(name).collect()).collect();
            let is_required = rank.starts_with("yes") || rank.ends_with("required");
            packages.insert(own, Package { id: id.into(), is_required, needs });
        }
        Self { packages, providers }
    }

    /// Those that every Debian has, those that are `wanted`, and all that they depend on.
    pub fn closure(&self, wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let first =
            self.packages.iter().filter(|(name, package)| package.is_required || wanted(name));
        let (mut pending, mut found) =
            (Vec::from_iter(first.map(|(name, _)| name)), BTreeSet::new());
        while let Some(name) = pending.pop() {
            if found.insert(name.clone()) {
                let own = |name| self.packages.get_key_value(name).map(|(name, _)| name);
                let real = |name| own(name).or(self.providers.get(name));
                pending.extend(
                    self.packages[name].needs.iter().filter_map(|need| need.iter().find_map(real)),
                );
            }
        }
        found
    }

    pub fn files(&self, names: &BTreeSet<String>) -> Result<Vec<PathBuf>> {
        let listing = self.query("--listfiles", names)?;
        Ok(listing.lines().filter(|line| line.starts_with('/')).map(PathBuf::from).collect())
    }

    /// dpkg's status file, as it would be with only these installed.
    pub fn status(&self, names: &BTreeSet<String>) -> Result<String> {
        self.query("--status", names)
    }

    fn query(&self, action: &str, names: &BTreeSet<String>) -> Result<String> {
        let ids = names.iter().filter_map(|name| Some(&self.packages.get(name)?.id));
        output(Command::new("dpkg-query").arg(action).args(ids))
            .map_err(|log| Fault::Transient(format!("dpkg-query failed: {log}")))
    }
}

/// Unpacks the packages, and whatever else a system with this `status` would need, each into a
/// folder below `work`. Their scripts do not run. The inner error says that apt has no such set.
pub fn unpack(
    names: &[String],
    status: &str,
    work: &Path,
) -> Result<std::result::Result<Vec<PathBuf>, String>> {
    let prepare = || {
        std::fs::create_dir_all(work.join("lists/partial"))?;
        std::fs::create_dir_all(work.join("archives/partial"))?;
        std::fs::write(work.join("status"), status)
    };
    prepare().or_transient("prepare a folder for apt")?;
    let apt = |arguments: &[&str], names: &[String]| {
        let mut apt = Command::new("apt-get");
        for (option, place) in [
            ("State", ""),
            ("State::status", "status"),
            ("State::lists", "lists"),
            ("Cache", ""),
            ("Cache::archives", "archives"),
        ] {
            apt.arg("-o").arg(format!("Dir::{option}={}", work.join(place).display()));
        }
        let options = [
            "Debug::NoLocking=1",
            "APT::Update::Error-Mode=any",
            "APT::Cmd::Pattern-Only=true",
            "APT::Install-Recommends=false",
        ];
        apt.args(options.iter().flat_map(|option| ["-o", option]));
        output(apt.arg("-qy").args(arguments).args(names)).map_err(|log| with_hosts_only(&log))
    };
    let outage = |log: String| {
        Fault::Transient(format!("apt cannot fetch system packages: {}", tail(&log, 400)))
    };
    apt(&["update"], &[]).map_err(outage)?;
    if let Err(log) = apt(&["install", "--simulate"], names) {
        return Ok(Err(log));
    }
    apt(&["install", "--download-only"], names).map_err(outage)?;
    let mut folders = Vec::new();
    for entry in std::fs::read_dir(work.join("archives")).or_transient("list packages")?.flatten() {
        if entry.path().extension().is_some_and(|end| end == "deb") {
            let folder = entry.path().with_extension("files");
            output(Command::new("dpkg-deb").arg("--extract").arg(entry.path()).arg(&folder))
                .map_err(outage)?;
            let script =
                output(Command::new("dpkg-deb").arg("--info").arg(entry.path()).arg("postinst"));
            link_alternatives(&script.unwrap_or_default(), &folder)
                .or_transient("link a package's programs")?;
            folders.push(folder);
        }
    }
    folders.sort();
    Ok(Ok(folders))
}

/// A program with a version in its name gets its usual one from the package's script.
fn link_alternatives(script: &str, folder: &Path) -> std::io::Result<()> {
    let (script, programs) = (script.replace(['\\', '"'], " "), folder.join("usr/bin"));
    let naming =
        pattern!(r"--(?:install|slave)\s+/usr/bin/([\w+-]+)\s+\S+\s+/usr/bin/([\w.+-]+)(\$?)");
    for found in naming.captures_iter(&script) {
        let names = programs.read_dir().into_iter().flatten().flatten().map(|own| own.file_name());
        let is_it =
            |name: &str| name == &found[2] || (!found[3].is_empty() && name.starts_with(&found[2]));
        let real = names.filter(|own| own.to_str().is_some_and(is_it)).min();
        if let Some(real) = real.filter(|_| {
            !programs.join(&found[1]).is_symlink() && !programs.join(&found[1]).exists()
        }) {
            std::os::unix::fs::symlink(real, programs.join(&found[1]))?;
        }
    }
    Ok(())
}

/// The URL of a host's source may hold a token, and apt quotes it.
fn with_hosts_only(log: &str) -> String {
    pattern!(r"(://)(?:[^\s/]*@)?([^\s/?]*)\S*").replace_all(log, "$1$2").into()
}

fn output(command: &mut Command) -> std::result::Result<String, String> {
    let ran = command.env("LC_ALL", "C").stdin(Stdio::null()).output();
    let ran = ran.map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apt_s_complaints_keep_no_token() {
        let log = "E: Failed to fetch https://me:TOKEN@a.test:81/TOKEN/InRelease?TOKEN  401";
        assert_eq!(with_hosts_only(log), "E: Failed to fetch https://a.test:81  401");
    }

    #[test]
    fn a_program_gets_the_name_that_its_script_would_give_it() {
        let folder = tempfile::tempdir().unwrap();
        let programs = folder.path().join("usr/bin");
        std::fs::create_dir_all(&programs).unwrap();
        std::fs::write(programs.join("a-1.2"), "").unwrap();
        let script = "update-alternatives --install /usr/bin/a a \\\n /usr/bin/a-$version 9 --slave /usr/bin/b b /usr/bin/gone";
        link_alternatives(script, folder.path()).unwrap();
        assert_eq!(programs.join("a").read_link().unwrap(), Path::new("a-1.2"));
        assert!(!programs.join("b").is_symlink());
    }

    #[test]
    fn a_closure_follows_alternatives_and_virtual_names_and_nothing_else() {
        let listing = "installed\tamd64\tbase\tyes optional\t\t,awk\n\
            installed\tamd64\tmawk\tno optional\tawk\t,\n\
            installed\tall\twanted\tno optional\t\tlib (>= 2),gone | other:any\n\
            installed\tamd64\tlib:amd64\tno optional\t\t,\n\
            installed\ti386\tlib:i386\tno optional\t\t,extra\n\
            installed\tamd64\tother\tno optional\t\t,\n\
            config-files\tamd64\tgone\tno optional\t\t,\n\
            installed\tamd64\textra\tno optional\t\t,lib\n";
        let found = Installed::parse(listing, "amd64").closure(|name| name == "wanted");
        assert_eq!(Vec::from_iter(found), ["base", "lib", "mawk", "other", "wanted"]);
    }
}
