//! The connection to Redis, and the names of the keys there.

use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, FromRedisValue, RedisError};
use tokio::sync::OnceCell;

use crate::support::fault::{Fault, OrFault, Result};

const LAYOUT_VERSION: u32 = 1;

pub struct Server {
    client: Client,
    namespace: String,
    connection: OnceCell<ConnectionManager>,
}

impl Server {
    pub fn new(url: &str, namespace: &str) -> Result<Self> {
        crate::support::tls::install();
        // The library's message could quote the password.
        let client = Client::open(url).map_err(|_| {
            Fault::Permanent("SLIPWAY_REDIS_URL is not a URL such as redis://host:6379".into())
        })?;
        Ok(Self { client, namespace: namespace.into(), connection: OnceCell::new() })
    }

    pub async fn connection(&self) -> Result<ConnectionManager> {
        let connect = || async {
            // Callers retry, and know better for how long.
            let config = ConnectionManagerConfig::new()
                .set_connection_timeout(Some(Duration::from_secs(5)))
                .set_response_timeout(Some(Duration::from_secs(10)))
                .set_number_of_retries(0);
            let mut connection =
                self.client.get_connection_manager_with_config(config).await.map_err(refused)?;
            let key = format!("{}:layout", self.namespace);
            let stored: Option<u32> =
                redis::cmd("GET").arg(&key).query_async(&mut connection).await.map_err(refused)?;
            match stored {
                Some(version) if version > LAYOUT_VERSION => {
                    return Err(Fault::Newer("the ledger".into()));
                }
                Some(_) => {}
                None => redis::cmd("SETNX")
                    .arg(&key)
                    .arg(LAYOUT_VERSION)
                    .exec_async(&mut connection)
                    .await
                    .map_err(refused)?,
            }
            Ok(connection)
        };
        self.connection.get_or_try_init(connect).await.cloned()
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &mut redis::Cmd) -> Result<T> {
        command.query_async(&mut self.connection().await?).await.or_transient("use Redis")
    }

    pub fn key(&self, scope: &str, part: &str) -> String {
        format!("{}:campaign:{scope}:{part}", self.namespace)
    }

    pub fn index_key(&self, scope: &str, index: &str) -> String {
        self.key(scope, &format!("index:{index}"))
    }

    pub fn scopes_key(&self) -> String {
        format!("{}:campaigns", self.namespace)
    }

    pub fn permit_key(&self, name: &str) -> String {
        format!("{}:permit:{name}", self.namespace)
    }
}

fn refused(error: RedisError) -> Fault {
    let is_login = error.kind() == redis::ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"));
    match is_login {
        true => Fault::Permanent(
            "Redis refused the login; check the password in SLIPWAY_REDIS_URL".into(),
        ),
        false => Fault::Transient(format!("cannot reach Redis (SLIPWAY_REDIS_URL): {error}")),
    }
}
