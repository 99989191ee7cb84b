//! Lists, and then watches, for ever.
//!
//! A watch is resumed only after it has run its course. After anything else the list is made again,
//! because etcd may have been restored from a backup. The server then accepts a resourceVersion that it
//! has not reached again, and sends no events.

use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use futures::channel::mpsc::{Sender, channel};
use futures::stream::{self, LocalBoxStream, StreamExt};
use futures::{FutureExt, SinkExt};
use kube::api::{WatchEvent, WatchParams};
use kube::{Client, ResourceExt};
use tokio::time::{sleep, timeout};

use super::calls::{CALL_TIMEOUT, Kind, requests};
use super::permissions::Permission;
use super::{Cluster, Query, retry};
use crate::local_io::errors::status_code;

/// The server ends each watch after this long, so a longer silence means a dead connection. It
/// also checks permissions only when a watch begins. A longer watch would meet load balancers' idle timeouts.
const WATCH_SECONDS: u32 = 30;
const WATCH: Duration = Duration::from_secs(WATCH_SECONDS as u64);
const LIST_EVERY: Duration = Duration::from_secs(300);
/// After trouble a watch must last this long to count, since a failing one can begin with 200.
const STABLE_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Change<T, E = Error> {
    ListBegan,
    Seen(T),
    ListEnded,
    Watching,
    Gone(T),
    Broke(E),
}

struct Feed<K> {
    cluster: Cluster,
    query: Query,
    out: Sender<Change<K>>,
    recently_failed: bool,
}

impl Cluster {
    /// What happens to these objects.
    pub fn feed<K: Kind>(&self, query: Query) -> LocalBoxStream<'static, Change<K>> {
        self.start_feed(query, Feed::run)
    }

    /// One list, which ends with `ListEnded` or with `Broke`.
    pub fn feed_without_watch<K: Kind>(&self, query: Query) -> LocalBoxStream<'static, Change<K>> {
        self.start_feed(query, async |mut feed: Feed<K>| {
            if let Err(error) = feed.list().await {
                feed.tell(Change::Broke(error)).await;
            }
        })
    }

    fn start_feed<K: Kind, Task: Future<Output = ()> + 'static>(
        &self,
        query: Query,
        task: impl FnOnce(Feed<K>) -> Task,
    ) -> LocalBoxStream<'static, Change<K>> {
        let (out, changes) = channel(0);
        let task = task(Feed { cluster: self.clone(), query, out, recently_failed: false });
        stream::select(changes, task.into_stream().filter_map(async |()| None)).boxed_local()
    }
}

impl<K: Kind> Feed<K> {
    async fn run(mut self) {
        let mut failures: u32 = 0;
        loop {
            let began = Instant::now();
            let outcome = self.list_and_watch(began).await;
            if !self.recently_failed && began.elapsed() > CALL_TIMEOUT {
                failures = 0;
            }
            self.recently_failed = true;
            let retry_after = outcome.as_ref().err().map_or(Duration::ZERO, retry::retry_after);
            match outcome {
                // 410 only asks for a new list.
                Err(error) if status_code(&error) != Some(410) => self.tell(Change::Broke(error)).await,
                _ => {}
            }
            failures = failures.saturating_add(1);
            sleep(retry::pause(failures).max(retry_after)).await;
        }
    }

    async fn tell(&mut self, change: Change<K>) {
        // The receiver is dropped only with this very task.
        let _ = self.out.send(change).await;
    }

    async fn list_and_watch(&mut self, began: Instant) -> Result<()> {
        let mut version = self.list().await?;
        while began.elapsed() < LIST_EVERY {
            let start = Instant::now();
            let limit = WATCH + CALL_TIMEOUT;
            let watched = timeout(limit, self.watch(&mut version)).await;
            watched.map_err(|_| Permission::on::<K>("watch").explain(retry::no_answer(limit)))??;
            if start.elapsed() + STABLE_AFTER < WATCH {
                break;
            }
        }
        Ok(())
    }

    /// Returns the first page's resourceVersion. A later page may come from a newer snapshot.
    async fn list(&mut self) -> Result<String> {
        self.tell(Change::ListBegan).await;
        let mut pages = self.cluster.pages(self.query.clone());
        let mut version = None;
        while let Some(page) = pages.next().await.transpose()? {
            version = version.or(page.metadata.resource_version);
            for object in page.items {
                self.tell(Change::Seen(object)).await;
            }
        }
        let version = version.context("a list came with no resourceVersion")?;
        self.tell(Change::ListEnded).await;
        Ok(version)
    }

    async fn watch(&mut self, version: &mut String) -> Result<()> {
        let needs = Permission::on::<K>("watch");
        let field_selector = self.query.params.field_selector.clone();
        let params = WatchParams { field_selector, ..WatchParams::default() }.timeout(WATCH_SECONDS);
        let request = requests::<K>(self.query.namespace.as_deref()).watch(&params, version)?;
        let start = |client: Client| async move { client.request_events::<K>(request).await };
        let mut events = self.cluster.call(CALL_TIMEOUT, &needs, start).await?.boxed();
        let proven = sleep(if self.recently_failed { STABLE_AFTER } else { Duration::ZERO }).fuse();
        let mut proven = std::pin::pin!(proven);
        loop {
            let event = tokio::select! {
                event = events.next() => event.transpose().map_err(|error| needs.explain(error.into()))?,
                () = &mut proven => {
                    self.recently_failed = false;
                    self.tell(Change::Watching).await;
                    continue;
                }
            };
            let (change, object): (fn(K) -> Change<K>, K) = match event {
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => (Change::Seen, object),
                Some(WatchEvent::Deleted(object)) => (Change::Gone, object),
                Some(WatchEvent::Bookmark(bookmark)) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                Some(WatchEvent::Error(status)) => return Err(needs.explain(kube::Error::Api(status).into())),
                None => return Ok(()),
            };
            *version = object.resource_version().context("an object came with no resourceVersion")?;
            self.tell(change(object)).await;
        }
    }
}

impl<T> Change<T> {
    /// An object that cannot be read breaks its feed.
    pub fn read<U, E>(self, object: impl Fn(T) -> Result<U>, error: impl Fn(Error) -> E) -> Change<U, E> {
        let read = match self {
            Self::ListBegan => Ok(Change::ListBegan),
            Self::Seen(seen) => object(seen).map(Change::Seen),
            Self::ListEnded => Ok(Change::ListEnded),
            Self::Watching => Ok(Change::Watching),
            Self::Gone(gone) => object(gone).map(Change::Gone),
            Self::Broke(broke) => Err(broke),
        };
        read.unwrap_or_else(|broke| Change::Broke(error(broke)))
    }
}
