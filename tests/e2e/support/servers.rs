//! Real RabbitMQ, Redis and S3 servers, on loopback ports of their own.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::{checkout, free_port, http, tool, user, wait_until};

pub const BUCKET: &str = "slipway";
const S3_KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "tests"), ("AWS_SECRET_ACCESS_KEY", "not-a-secret")];

pub static OLD_RABBIT: LazyLock<Server> = LazyLock::new(|| Server::rabbit(Version::Old, ""));
pub static REDIS: LazyLock<Server> = LazyLock::new(Server::redis);
pub static S3: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::s3();
    wait_until("the bucket has room", || server.has_room());
    server
});

#[derive(Clone, Copy)]
pub enum Version {
    /// 3.10, from Debian.
    Old,
    /// 4.2, from conda-forge.
    New,
}

pub struct Server {
    pub port: u16,
    folder: tempfile::TempDir,
    argv: Vec<String>,
    is_ready: fn(&Server) -> bool,
    running: Option<Child>,
}

impl Server {
    /// The node gives a consumer only two seconds to ack, so every slow stage outlasts it.
    pub fn rabbit(version: Version, extra_conf: &str) -> Self {
        let program = match version {
            Version::Old => PathBuf::from("/usr/lib/rabbitmq/bin/rabbitmq-server"),
            Version::New => tool("rabbitmq/bin/rabbitmq-server"),
        };
        assert!(program.exists(), "{} is missing: run `scripts/setup.sh test`", program.display());
        let (folder, port) = (user::new_folder(), free_port());
        fs::write(
            folder.path().join("extra.conf"),
            format!("consumer_timeout = 2000\n{extra_conf}"),
        )
        .unwrap();
        let paths = [&checkout().join("scripts/rabbitmq.sh"), &program, folder.path()]
            .map(|path: &Path| path.display().to_string());
        let ports = [port, free_port(), free_port()].map(|port| port.to_string());
        Self::launch(port, folder, [paths, ports].concat(), |server| {
            server.log().contains("Server startup complete")
        })
    }

    pub fn redis() -> Self {
        let port = free_port();
        let argv = format!(
            "redis-server --bind 127.0.0.1 --port {port} --appendonly yes --maxmemory-policy noeviction"
        );
        Self::launch(port, user::new_folder(), words(&argv), |server| {
            server.log().contains("Ready to accept connections")
        })
    }

    pub fn s3() -> Self {
        let mut argv = vec![tool("seaweedfs/bin/weed").display().to_string()];
        argv.extend(words("server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.port.iceberg=0 -master.telemetry=false"));
        argv.extend(words(
            "-master.volumeSizeLimitMB=64 -volume.max=100 -master.electionTimeout=500ms",
        ));
        let port = free_port();
        for part in ["master", "volume", "filer", "s3"] {
            let own = if part == "s3" { port } else { free_port() };
            argv.extend([
                format!("-{part}.port={own}"),
                format!("-{part}.port.grpc={}", free_port()),
            ]);
        }
        let is_ready = |server: &Server| {
            http("GET", server.port, "/").is_some()
                && server.filer("POST", "").is_some()
                && server.stored("").is_some()
        };
        Self::launch(port, user::new_folder(), argv, is_ready)
    }

    pub fn launch(
        port: u16,
        folder: tempfile::TempDir,
        argv: Vec<String>,
        is_ready: fn(&Server) -> bool,
    ) -> Self {
        let mut server = Self { port, folder, argv, is_ready, running: None };
        server.start(&[]);
        server
    }

    pub fn start(&mut self, more: &[&str]) {
        let log = fs::File::create(self.folder.path().join("server.log")).unwrap();
        // The server's whole group dies when its input closes, even if the tests are killed.
        let mut shell = Command::new("sh");
        shell
            .args(["-c", r#"exec 3<&0; (read -r _ <&3; kill -9 0) & "$@"; kill -9 0"#, "sh"])
            .args(&self.argv)
            .args(more);
        shell
            .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-rabbit channel_tick_interval 500")
            .envs(S3_KEYS);
        shell.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        let mut child = shell.current_dir(self.folder.path()).process_group(0).spawn().unwrap();
        wait_until("a server is ready", || {
            assert!(
                child.try_wait().unwrap().is_none(),
                "{} ended; run `scripts/setup.sh test`\n{}",
                self.argv[0],
                self.log()
            );
            (self.is_ready)(self)
        });
        self.running = Some(child);
    }

    /// As abruptly as `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.running.take() {
            child.wait().unwrap();
            wait_until("its port is free", || {
                std::net::TcpStream::connect(("127.0.0.1", self.port)).is_err()
            });
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("server.log")).unwrap()).into()
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://127.0.0.1:{}", self.port)
    }

    pub fn s3_variables(&self) -> Vec<(&'static str, String)> {
        let fixed = S3_KEYS
            .into_iter()
            .chain([("AWS_REGION", "us-east-1")])
            .map(|(name, value)| (name, value.into()));
        fixed.chain([("AWS_ENDPOINT_URL", self.url("http"))]).collect()
    }

    /// An object of the bucket, or a page that lists a folder, read behind S3's back.
    pub fn stored(&self, path: &str) -> Option<String> {
        self.filer("GET", path).filter(|(status, _)| *status == 200).map(|(_, body)| body)
    }

    fn filer(&self, method: &str, path: &str) -> Option<(u16, String)> {
        http(method, self.port_after("-filer.port=")?, &format!("/buckets/{BUCKET}/{path}"))
    }

    /// S3 answers before the bucket has a volume, and fails every write until then.
    fn has_room(&self) -> bool {
        let assign = |port| http("GET", port, &format!("/dir/assign?collection={BUCKET}"));
        self.port_after("-master.port=").and_then(assign).is_some_and(|(status, _)| status == 200)
    }

    fn port_after(&self, flag: &str) -> Option<u16> {
        self.argv.iter().find_map(|word| word.strip_prefix(flag))?.parse().ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}
