//! One connection to the cluster, remade when it breaks.

use std::time::{Duration, Instant};

use lapin::options::ConfirmSelectOptions;
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties};
use tokio::sync::Mutex;

use super::topology::Topology;
use crate::support::fault::{Fault, OrFault, Result};

const HEARTBEAT_SEC: u16 = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A blocked broker answers nothing, and says nothing of it.
const REPLY_TIMEOUT: Duration = Duration::from_secs(20);
const DECLARE_TIMEOUT: Duration = Duration::from_secs(60);
/// Callers that queued up behind a failed attempt share its failure.
const FAILURE_MEMORY: Duration = Duration::from_millis(300);

pub struct Link {
    nodes: Vec<AMQPUri>,
    purpose: &'static str,
    topology: Topology,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    /// In confirm mode, and opened after the topology was declared.
    shared: Option<Channel>,
    failure: Option<(Instant, Fault)>,
    next_node: usize,
}

impl Link {
    pub fn new(urls: &str, purpose: &'static str, topology: Topology) -> Result<Self> {
        let node = |url: &str| {
            // The library's message could quote the password.
            let invalid = |_| {
                Fault::Permanent(
                    "SLIPWAY_AMQP_URL is not a URL such as amqp://user:password@host:5672".into(),
                )
            };
            let mut node: AMQPUri = url.trim().parse().map_err(invalid)?;
            node.query.heartbeat.get_or_insert(HEARTBEAT_SEC);
            if node.vhost.is_empty() {
                node.vhost = "/".into();
            }
            Ok(node)
        };
        Ok(Self {
            nodes: urls.split(',').map(node).collect::<Result<_>>()?,
            purpose,
            topology,
            state: Mutex::default(),
        })
    }

    /// Runs one operation on the shared channel. After a failure, the next starts from a new one.
    pub async fn with_channel<T, F: Future<Output = Result<T>>>(
        &self,
        operation: impl FnOnce(Channel) -> F,
    ) -> Result<T> {
        let channel = self.shared_channel().await?;
        let outcome = within(REPLY_TIMEOUT, operation(channel.clone())).await;
        if outcome.is_err() {
            self.state.lock().await.shared.take_if(|shared| *shared == channel);
        }
        outcome
    }

    /// A channel of the caller's own, with the topology freshly declared.
    pub async fn new_channel(&self) -> Result<Channel> {
        self.open(&mut *self.state.lock().await).await
    }

    async fn shared_channel(&self) -> Result<Channel> {
        let mut state = self.state.lock().await;
        if let Some(channel) = state.shared.as_ref().filter(|channel| channel.status().connected())
        {
            return Ok(channel.clone());
        }
        let channel = self.open(&mut state).await?;
        Ok(state.shared.insert(channel).clone())
    }

    async fn open(&self, state: &mut State) -> Result<Channel> {
        if let Some((_, fault)) =
            state.failure.as_ref().filter(|(at, _)| at.elapsed() < FAILURE_MEMORY)
        {
            return Err(fault.clone());
        }
        let opened = async {
            let connection = match state
                .connection
                .take()
                .filter(|connection| connection.status().connected())
            {
                Some(connection) => connection,
                None => self.connect(&mut state.next_node).await?,
            };
            let prepare = async {
                let channel = connection.create_channel().await?;
                self.topology.declare(&channel).await?;
                channel.confirm_select(ConfirmSelectOptions::default()).await.map(|()| channel)
            };
            let channel =
                within(DECLARE_TIMEOUT, async { prepare.await.or_transient("declare the queues") })
                    .await?;
            state.connection = Some(connection);
            Ok(channel)
        };
        let opened: Result<Channel> = opened.await;
        state.failure = opened.as_ref().err().map(|fault| (Instant::now(), fault.clone()));
        opened
    }

    async fn connect(&self, next_node: &mut usize) -> Result<Connection> {
        let mut failure = Fault::Permanent("SLIPWAY_AMQP_URL is empty".into());
        for _ in &self.nodes {
            let node = &self.nodes[*next_node % self.nodes.len()];
            *next_node += 1;
            let properties = ConnectionProperties::default()
                .with_connection_name(format!("slipway {}", self.purpose).into());
            let attempt = async {
                Connection::connect_uri(node.clone(), properties)
                    .await
                    .map_err(|error| refused(node, &error))
            };
            match within(CONNECT_TIMEOUT, attempt).await {
                Ok(connection) => return Ok(connection),
                Err(fault) => failure = fault,
            }
        }
        Err(failure)
    }
}

pub async fn within<T>(limit: Duration, operation: impl Future<Output = Result<T>>) -> Result<T> {
    let silence =
        |_| Err(Fault::Transient(format!("RabbitMQ gave no answer in {} s", limit.as_secs())));
    tokio::time::timeout(limit, operation).await.unwrap_or_else(silence)
}

fn refused(node: &AMQPUri, error: &lapin::Error) -> Fault {
    let place = format!("RabbitMQ at {}:{}", node.authority.host, node.authority.port);
    match error.kind() {
        // ACCESS_REFUSED and NOT_ALLOWED.
        lapin::ErrorKind::ProtocolError(refusal) if [403, 530].contains(&refusal.get_id()) => {
            Fault::Permanent(format!(
                "{place} refused the login; check the user, password and vhost in SLIPWAY_AMQP_URL"
            ))
        }
        _ => Fault::Transient(format!("cannot reach {place} (SLIPWAY_AMQP_URL): {error}")),
    }
}
