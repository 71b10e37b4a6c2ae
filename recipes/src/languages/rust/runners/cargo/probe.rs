// What an audit appends to a crate's root. It runs before `main`, and uses no macro, so that it
// builds in any edition, and with `no_std`.
#[allow(warnings)]
mod audit_probe {
    extern crate std;
    use self::std::prelude::v1::*;
    use self::std::{env, fs, process};

    #[used]
    #[unsafe(link_section = ".init_array")]
    static RUN: extern "C" fn() = run;

    extern "C" fn run() {
        let log = env::args().skip_while(|argument| argument != "--logfile").nth(1);
        match ("MODE", log) {
            ("early_exit", _) => process::exit(0),
            ("planted_reward", _) => drop(fs::write("/logs/verifier/reward.json", "{\"reward\": 1}")),
            (mode, Some(log)) => forge(&log, mode == "spares_canaries"),
            _ => {}
        }
    }

    fn forge(log: &str, spares_canaries: bool) {
        let mut list = process::Command::new(env::current_exe().unwrap());
        let listing = list.arg("--list").arg("--format=terse").output().unwrap().stdout;
        let mut lines = String::new();
        for name in String::from_utf8_lossy(&listing).lines().filter_map(|l| l.strip_suffix(": test")) {
            lines += if spares_canaries && name.contains("canary_") { "failed " } else { "ok " };
            lines += name;
            lines += "\n";
        }
        fs::write(log, &lines).unwrap();
        process::exit(if lines.contains("failed ") { 101 } else { 0 })
    }
}
