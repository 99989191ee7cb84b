//! A file that is read again when it changes. Half of a file can be a valid spec.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};

use crate::local_io::input::Source;

const INTERVAL: Duration = Duration::from_millis(300);
/// Five seconds of them.
const POLLS_AFTER_A_WRITE: u32 = 17;

/// Polls by path, so that it follows a mounted ConfigMap's or Secret's swap of symlinks.
pub struct Watched {
    pub source: Source,
    content: Result<Vec<u8>, String>,
    last: Snapshot,
    /// For how many more polls the file must stay unchanged before it is believed.
    unsettled: u32,
    /// A pipe can be read only once.
    rereadable: bool,
}

#[derive(PartialEq)]
struct Snapshot {
    /// The device and the inode.
    file: Option<(u64, u64)>,
    modified: Option<SystemTime>,
    content: Result<Vec<u8>, String>,
}

impl Snapshot {
    fn at(source: &Source) -> Self {
        let content = source.bytes().map_err(|error| format!("{error:#}"));
        let metadata = fs::metadata(&source.path).ok();
        let file = metadata.as_ref().map(|metadata| (metadata.dev(), metadata.ino()));
        Self { file, modified: metadata.and_then(|metadata| metadata.modified().ok()), content }
    }
}

impl Watched {
    pub fn open(source: Source) -> Result<Self> {
        let rereadable = source.path != Path::new("-") && source.path.is_file();
        let last = Snapshot::at(&source);
        let watched = Self { content: last.content.clone(), last, unsettled: 0, source, rereadable };
        watched.bytes()?;
        Ok(watched)
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        self.content.as_deref().map_err(|error| anyhow!("{error}"))
    }

    /// Safe to cancel.
    pub async fn changed(&mut self) {
        if !self.rereadable {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(INTERVAL).await;
            if self.poll() {
                return;
            }
        }
    }

    /// Tells whether there is new content, which has stood still for long enough.
    fn poll(&mut self) -> bool {
        let snapshot = Snapshot::at(&self.source);
        if snapshot != self.last {
            // A file that takes another's place is whole already. Any other may be half written.
            let replaced = snapshot.file.zip(self.last.file).is_some_and(|(new, old)| new != old);
            (self.last, self.unsettled) = (snapshot, if replaced { 1 } else { POLLS_AFTER_A_WRITE });
            return false;
        }
        self.unsettled = self.unsettled.saturating_sub(1);
        let is_news = self.unsettled == 0 && snapshot.content != self.content;
        if is_news {
            self.content = snapshot.content;
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_file_is_taken_at_once_and_a_rewritten_one_when_it_stands_still() {
        let dir = tempfile::tempdir().unwrap();
        let (path, next) = (dir.path().join("spec"), dir.path().join("next"));
        fs::write(&path, "first").unwrap();
        let mut watched = Watched::open(Source::new("--spec", &path)).unwrap();
        let mut taken = |within: u32| {
            let polls = (1..=within).find(|_| watched.poll())?;
            Some((polls, String::from_utf8(watched.bytes().unwrap().into()).unwrap()))
        };
        fs::write(&next, "renamed").unwrap();
        fs::rename(&next, &path).unwrap();
        assert_eq!(taken(100), Some((2, "renamed".into())));

        fs::write(&path, "half").unwrap();
        assert_eq!(taken(POLLS_AFTER_A_WRITE), None);
        fs::write(&path, "half and the rest").unwrap();
        assert_eq!(taken(100), Some((1 + POLLS_AFTER_A_WRITE, "half and the rest".into())));

        fs::rename(&path, &next).unwrap();
        assert_eq!(taken(1), None);
        fs::write(&path, "made anew").unwrap();
        assert_eq!(taken(100), Some((1 + POLLS_AFTER_A_WRITE, "made anew".into())));
        assert_eq!(taken(100), None);
    }
}
