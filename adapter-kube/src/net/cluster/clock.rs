//! The API server's time. Clocks are often wrong after an outage, and the times that we compare with are the server's.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use http::header::{DATE, HeaderMap};

/// It starts as this machine's clock, and each answer corrects it.
pub struct Clock(Mutex<(SystemTime, Instant)>);

impl Default for Clock {
    fn default() -> Self {
        Self(Mutex::new((SystemTime::now(), Instant::now())))
    }
}

impl Clock {
    pub fn now(&self) -> SystemTime {
        let (time, set) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        time + set.elapsed()
    }

    /// The header has whole seconds, so any time within that second is right.
    pub fn correct(&self, headers: &HeaderMap) {
        let date = headers.get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        if let Some(date) = date {
            let corrected = (self.now().clamp(date, date + Duration::from_millis(999)), Instant::now());
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = corrected;
        }
    }
}
