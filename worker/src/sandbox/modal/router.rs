//! Running commands in one Modal sandbox, through its command router. Every call is safe to repeat:
//! Slipway chooses the command's id, and input and output are addressed by offset.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use prost::Message;
use slipway_shared::fault::{Fault, Result};
use tokio::sync::Mutex;

use super::control::Control;
use super::grpc::{Answer, Headers, Refusal, Server};
use super::messages::*;
use crate::sandbox::remote::{Session, uuid, with_retries};

const INPUT_CHUNK_BYTES: usize = 1 << 20;
const START_POLL: Duration = Duration::from_millis(500);
const MAX_START_POLLS: usize = 1200;

pub struct Router {
    control: Arc<Control>,
    sandbox_id: String,
    sandbox_token: String,
    task_id: String,
    access: Mutex<Option<(Server, String)>>,
}

impl Router {
    /// Waits until the sandbox has been given a machine.
    pub async fn connect(control: Arc<Control>, created: SandboxCreateV2Response) -> Result<Self> {
        let SandboxCreateV2Response {
            sandbox_id,
            mut task_id,
            command_router_access,
            sandbox_token,
        } = created;
        for _ in 0..MAX_START_POLLS {
            if !task_id.is_empty() {
                let access = command_router_access.filter(|access| !access.url.is_empty());
                let access = access
                    .map(|access| Server::new(&access.url).map(|server| (server, access.jwt)))
                    .transpose()?;
                return Ok(Self {
                    control,
                    sandbox_id,
                    sandbox_token,
                    task_id,
                    access: Mutex::new(access),
                });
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

    async fn access(&self) -> Result<(Server, Headers)> {
        let mut access = self.access.lock().await;
        let (server, jwt) = match &*access {
            Some(access) => access.clone(),
            None => {
                let request = SandboxGetCommandRouterAccessRequest {
                    sandbox_id: Some(self.sandbox_id.clone()),
                };
                let granted = self
                    .control
                    .ask_about_sandbox(&SandboxGetCommandRouterAccess, request, &self.sandbox_token)
                    .await??;
                access.insert((Server::new(&granted.url)?, granted.jwt)).clone()
            }
        };
        Ok((server, vec![("authorization", format!("Bearer {jwt}"))]))
    }

    /// A refused token has expired, so the next try fetches another.
    async fn accept<T>(&self, answer: Answer<T>) -> Result<T> {
        if matches!(answer, Err(Refusal::Unauthenticated(_))) {
            *self.access.lock().await = None;
        }
        Ok(answer?)
    }

    async fn call<Q, R>(&self, method: &Method<Q, R>, request: Q) -> Result<R>
    where
        Q: Message + Clone + 'static,
        R: Message + Default + 'static,
    {
        with_retries(|| async {
            let (server, headers) = self.access().await?;
            self.accept(server.call(method, request.clone(), &headers).await?).await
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
        let output = Mutex::new(Vec::new());
        with_retries(|| async {
            let mut output = output.lock().await;
            let request = TaskExecStdioReadRequest {
                task_id: task_id(),
                exec_id: exec_id.clone(),
                offset: output.len() as u64,
            };
            let (server, headers) = self.access().await?;
            let mut chunks =
                self.accept(server.stream(&TaskExecStdioRead, request, &headers).await?).await?;
            while let Some(chunk) = chunks.next().await? {
                output.extend(chunk.data);
            }
            Ok(())
        })
        .await?;
        Ok(output.into_inner())
    }

    async fn died_of_memory(&self) -> bool {
        let request = SandboxWaitRequest { sandbox_id: self.sandbox_id.clone(), timeout: 5.0 };
        let ended =
            self.control.ask_about_sandbox(&SandboxWaitV2, request, &self.sandbox_token).await;
        matches!(ended, Ok(Ok(SandboxWaitResponse { result: Some(result) })) if result.status == GENERIC_STATUS_KERNEL_OOM_KILL)
    }
}
