//! Running commands in one Modal sandbox, through its command router. Every call is safe to repeat:
//! Slipway chooses the command's id, and input and output are addressed by offset.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use slipway_shared::support::fault::{Fault, OrFault, Result};
use tokio::sync::{Mutex, OnceCell};

use super::control::Control;
use super::grpc::{Answer, Body, Headers, Refusal, Server};
use super::messages::*;
use super::patience::keep_trying;
use crate::sandbox::remote::{Session, uuid};

const INPUT_CHUNK_BYTES: usize = 1 << 20;
const START_POLL: Duration = Duration::from_millis(500);
const MAX_START_POLLS: usize = 1200;
/// As in Modal's SDK: a new sandbox's router may take minutes to listen, and later be away briefly.
const START_PATIENCE: Duration = Duration::from_secs(310);
const CALL_PATIENCE: Duration = Duration::from_secs(10);

pub struct Router {
    control: Arc<Control>,
    sandbox_id: String,
    sandbox_token: String,
    task_id: String,
    access: Mutex<Option<CommandRouterAccess>>,
    server: OnceCell<Server>,
}

impl Router {
    /// Waits until the sandbox has been given a machine.
    pub async fn connect(control: Arc<Control>, created: SandboxCreateV2Response) -> Result<Self> {
        let SandboxCreateV2Response { sandbox_id, mut task_id, sandbox_token, .. } = created;
        let access = created.command_router_access.filter(|access| !access.url.is_empty());
        for _ in 0..MAX_START_POLLS {
            if !task_id.is_empty() {
                let (access, server) = (Mutex::new(access), OnceCell::new());
                return Ok(Self { control, sandbox_id, sandbox_token, task_id, access, server });
            }
            let request = SandboxGetTaskIdRequest { sandbox_id: sandbox_id.clone() };
            let task =
                control.ask_about_sandbox(&SandboxGetTaskIdV2, request, &sandbox_token).await??;
            match (
                task.task_id.filter(|id| !id.is_empty()),
                task.task_result.unwrap_or_default().status,
            ) {
                (Some(id), _) => task_id = id,
                (None, GENERIC_STATUS_UNSPECIFIED) => tokio::time::sleep(START_POLL).await,
                (None, _) => break,
            }
        }
        Err(Fault::Transient("a Modal sandbox did not start".into()))
    }

    async fn access(&self) -> Result<CommandRouterAccess> {
        let mut access = self.access.lock().await;
        if let Some(access) = &*access {
            return Ok(access.clone());
        }
        let request =
            SandboxGetCommandRouterAccessRequest { sandbox_id: Some(self.sandbox_id.clone()) };
        let granted = self
            .control
            .ask_about_sandbox(&SandboxGetCommandRouterAccess, request, &self.sandbox_token)
            .await??;
        Ok(access.insert(CommandRouterAccess { jwt: granted.jwt, url: granted.url }).clone())
    }

    /// Connects on first use, where the wait ends if the stage is stopped.
    async fn server(&self, url: &str) -> Result<&Server> {
        let connect = || Server::connect(url, self.control.credentials.uses_proxy);
        let wait = || async {
            tokio::time::timeout(START_PATIENCE, keep_trying(START_PATIENCE, connect))
                .await
                .or_transient("reach a new Modal sandbox")?
        };
        self.server.get_or_try_init(wait).await
    }

    /// Repeats `call` while the router is away, and with a new token if this one has expired.
    async fn persist<T, F>(&self, call: impl Fn(Server, Headers) -> F) -> Result<T>
    where
        F: Future<Output = Result<Answer<T>>>,
    {
        let attempt = || async {
            let CommandRouterAccess { jwt, url } = self.access().await?;
            let server = self.server(&url).await?;
            let headers = vec![("authorization", format!("Bearer {jwt}"))];
            keep_trying(CALL_PATIENCE, || call(server.clone(), headers.clone())).await
        };
        match attempt().await? {
            Err(Refusal::Unauthenticated(_)) => {
                *self.access.lock().await = None;
                Ok(attempt().await??)
            }
            answer => Ok(answer?),
        }
    }

    async fn call<Q: Body, R: Body>(&self, method: &Method<Q, R>, request: Q) -> Result<R> {
        let request = &request;
        self.persist(|server, headers| async move {
            server.call(method, request.clone(), &headers).await
        })
        .await
    }

    async fn read_output(&self, exec_id: &str) -> Result<Vec<u8>> {
        let output = &Mutex::new(Vec::new());
        self.persist(|server, headers| async move {
            let mut output = output.lock().await;
            let request = TaskExecStdioReadRequest {
                task_id: self.task_id.clone(),
                exec_id: exec_id.into(),
                offset: output.len() as u64,
            };
            let mut chunks = match server.stream(&TaskExecStdioRead, request, &headers).await? {
                Ok(chunks) => chunks,
                Err(refusal) => return Ok(Err(refusal)),
            };
            while let Some(chunk) = chunks.next().await? {
                output.extend(chunk.data);
            }
            Ok(Ok(std::mem::take(&mut *output)))
        })
        .await
    }
}

#[async_trait]
impl Session for Router {
    fn id(&self) -> &str {
        &self.sandbox_id
    }

    async fn run(&self, argv: Vec<String>, stdin: &[u8], limit: Duration) -> Result<Vec<u8>> {
        let (task_id, exec_id) = (|| self.task_id.clone(), uuid());
        let start = TaskExecStartRequest {
            task_id: task_id(),
            exec_id: exec_id.clone(),
            command_args: argv,
            stdout_config: TASK_EXEC_STDOUT_CONFIG_PIPE,
            timeout_secs: Some(limit.as_secs() as u32),
        };
        self.call(&TaskExecStart, start).await?;
        for (offset, data) in (0..).step_by(INPUT_CHUNK_BYTES).zip(stdin.chunks(INPUT_CHUNK_BYTES))
        {
            let write = TaskExecStdinWriteRequest {
                task_id: task_id(),
                exec_id: exec_id.clone(),
                offset,
                data: data.into(),
            };
            self.call(&TaskExecStdinWrite, write).await?;
        }
        self.read_output(&exec_id).await
    }

    async fn died_of_memory(&self) -> bool {
        let request = SandboxWaitRequest { sandbox_id: self.sandbox_id.clone(), timeout: 5.0 };
        let ended =
            self.control.ask_about_sandbox(&SandboxWaitV2, request, &self.sandbox_token).await;
        matches!(ended, Ok(Ok(SandboxWaitResponse { result: Some(result) })) if result.status == GENERIC_STATUS_KERNEL_OOM_KILL)
    }
}
