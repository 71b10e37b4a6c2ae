//! Headless Chromium on a local file, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Process, user, wait_until};

const CHROMIUM: &str = "/usr/bin/chromium";
/// Its own sandbox needs privileges that containers lack; the pages are the tests' own.
const FLAGS: &str = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile --remote-debugging-pipe";

pub struct Browser {
    process: Process,
    messages: Receiver<Value>,
    session: Option<String>,
    calls: u64,
    events: Vec<Value>,
    home: tempfile::TempDir,
}

fn listen(pipe: ChildStdout) -> Receiver<Value> {
    let (sender, messages) = channel();
    std::thread::spawn(move || {
        let texts = BufReader::new(pipe).split(0).map_while(Result::ok);
        texts
            .flat_map(|text| serde_json::from_slice(&text))
            .try_for_each(|one| sender.send(one).ok())
    });
    messages
}

impl Browser {
    /// Returns once the report's list is shown.
    pub fn open(file: &Path) -> Self {
        assert!(Path::new(CHROMIUM).exists(), "chromium is missing: run `scripts/setup.sh test`");
        let home = user::new_folder();
        let line = format!("exec {CHROMIUM} {FLAGS} 3<&0 4>&1 </dev/null >log 2>&1");
        let mut command = user::command("/bin/sh".as_ref(), home.path());
        command.args(["-c", &line]).env("TMPDIR", home.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = listen(child.stdout.take().unwrap());
        let mut browser = Self {
            process: Process(child),
            messages,
            session: None,
            calls: 0,
            events: vec![],
            home,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let wanted = json!({"targetId": target["targetId"], "flatten": true});
        let attached = browser.call("Target.attachToTarget", wanted);
        browser.session = attached["sessionId"].as_str().map(String::from);
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        browser.wait_for("#list[aria-busy=false], #trouble:not([hidden])");
        assert_eq!(browser.text("#trouble"), "");
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = json!(session);
        }
        write!(self.process.0.stdin.as_ref().unwrap(), "{call}\0").unwrap();
        loop {
            let Ok(mut message) = self.messages.recv_timeout(Duration::from_secs(240)) else {
                let log = std::fs::read_to_string(self.home.path().join("log"));
                panic!("chromium did not answer {method}: {}", log.unwrap_or_default());
            };
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{call}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let wanted = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", wanted);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.map((one) => one.textContent)"))).unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).concat()
    }

    pub fn wait_for(&mut self, selector: &str) {
        wait_until(selector, || !self.texts(selector).is_empty());
    }

    /// Focuses the first match that holds `text`, and presses Enter.
    pub fn press(&mut self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        self.eval(&format!(
            "[...document.querySelectorAll({selector})].find((one) => one.textContent.includes({text})).focus()"
        ));
        for kind in ["keyDown", "keyUp"] {
            let key =
                json!({"type": kind, "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13});
            self.call("Input.dispatchKeyEvent", key);
        }
    }

    pub fn set_width(&mut self, width: u32) {
        let screen =
            json!({"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The text of each element that is cut off, or lies beyond the window's edge.
    pub fn clipped(&mut self) -> Value {
        self.eval(
            "[...document.querySelectorAll('main :not(option, select, input)')].filter((one) => \
             one.checkVisibility()).filter((one) => one.getBoundingClientRect().right > innerWidth || (one.clientWidth && one.scrollWidth > one.clientWidth + 1)) \
             .map((one) => one.textContent.slice(0, 40))",
        )
    }

    pub fn go_back(&mut self) {
        self.eval("new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })");
    }

    pub fn reload(&mut self) {
        self.eval("document.getElementById('list').ariaBusy = 'true'");
        self.call("Page.reload", json!({}));
        self.wait_for("#list[aria-busy=false]");
    }

    /// Gives a filter a value.
    pub fn set(&mut self, id: &str, value: &str) {
        let field = format!("document.getElementById({})", json!(id));
        self.eval(&format!(
            "{field}.value = {}; {field}.dispatchEvent(new Event('input'))",
            json!(value)
        ));
    }

    /// The page has asked for nothing but itself, and has met no error and no refusal by its policy.
    pub fn assert_quiet(&self) {
        let noise = self.events.iter().filter(|event| match event["method"].as_str().unwrap() {
            "Network.requestWillBeSent" => event["params"]["type"] != "Document",
            "Log.entryAdded" => event["params"]["entry"]["level"] == "error",
            method => method == "Runtime.exceptionThrown",
        });
        assert_eq!(Vec::from_iter(noise), [] as [&Value; 0]);
    }
}

impl Drop for Browser {
    /// Chromium ends, with all its children, when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.0.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
    }
}
