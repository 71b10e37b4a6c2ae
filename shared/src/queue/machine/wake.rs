//! Waking a campaign's dispatcher with one message for all the jobs that end at about one time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::support::fault::Result;

type Group = Arc<OnceCell<Result<()>>>;

#[derive(Default)]
pub struct Wakes {
    /// By campaign, the callers who wait for a message that is not yet being sent.
    forming: Mutex<HashMap<String, Group>>,
    sending: tokio::sync::Mutex<()>,
}

impl Wakes {
    /// Returns once a message that was sent after this call has been confirmed. It may be another
    /// caller's `send`, which does as well: a dispatcher acts on all that the ledger holds by then.
    pub async fn share(
        &self,
        campaign: &str,
        send: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let forming = || self.forming.lock().unwrap_or_else(PoisonError::into_inner);
        let group = forming().entry(campaign.into()).or_default().clone();
        let lead = || async {
            let _one_at_a_time = self.sending.lock().await;
            forming().retain(|_, open| !Arc::ptr_eq(open, &group));
            send.await
        };
        group.get_or_init(lead).await.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn callers_who_come_during_a_send_share_the_next_one_of_their_campaign() {
        let (wakes, sent) = (Wakes::default(), RefCell::new(Vec::new()));
        let wake = |campaign: &'static str| {
            let sent = &sent;
            wakes.share(campaign, async move {
                sent.borrow_mut().push(campaign);
                tokio::task::yield_now().await;
                Ok(())
            })
        };
        futures::future::try_join_all(["a", "a", "b", "a", "a"].map(wake)).await.unwrap();
        assert_eq!(*sent.borrow(), ["a", "a", "b"]);
    }
}
