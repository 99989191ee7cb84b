//! Reads requests' bodies, in a bounded amount of memory between them all.

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use super::TIMEOUT;
use super::evicting_limit::{EvictingLimit, Permit};

/// A review holds the CSR twice, and JSON can make etcd's 1.5 MiB six times as long. With a lower
/// limit, a padded CSR would make the webhook fail, and so by default pass.
const LIMIT: usize = 20 << 20;
/// Memory is taken as the bytes arrive. Each body's first block is its own, so no flood of large
/// ones displaces an ordinary review.
const BLOCK: usize = 32 << 10;

type Refusal = (StatusCode, &'static str);
const TOO_LARGE: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 20 MiB");
const UNFINISHED: Refusal = (StatusCode::REQUEST_TIMEOUT, "the body did not arrive");
const NO_ROOM: Refusal = (StatusCode::SERVICE_UNAVAILABLE, "too many large bodies are under way");

pub struct Bodies(EvictingLimit);

impl Default for Bodies {
    fn default() -> Self {
        Self(EvictingLimit::new(2 * LIMIT / BLOCK))
    }
}

impl Bodies {
    pub async fn read(&self, body: Incoming) -> Result<Vec<u8>, Refusal> {
        if body.size_hint().lower() > LIMIT as u64 {
            return Err(TOO_LARGE);
        }
        timeout(TIMEOUT, self.collect(body)).await.unwrap_or(Err(UNFINISHED))
    }

    async fn collect(&self, mut body: Incoming) -> Result<Vec<u8>, Refusal> {
        let (mut full, mut block, mut permit) = (Vec::new(), Vec::new(), None::<Permit>);
        loop {
            let frame = match &permit {
                Some(permit) => permit.unless_evicted(body.frame()).await.ok_or(NO_ROOM)?,
                None => body.frame().await,
            };
            let Some(frame) = frame.transpose().map_err(|_| UNFINISHED)? else { break };
            block.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if full.len() * BLOCK + block.len() > LIMIT {
                return Err(TOO_LARGE);
            }
            while block.len() > BLOCK {
                full.push(block.drain(..BLOCK).collect::<Vec<_>>());
                if !permit.get_or_insert_with(|| self.0.permit()).take(1) {
                    return Err(NO_ROOM);
                }
            }
        }
        full.push(block);
        Ok(full.concat())
    }
}
