//! Files that a setting points at.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use policy_core::{Facts, Policy, escape};

/// Above any spec that the core accepts, in any encoding, and far below memory for `/dev/zero`.
const SETTINGS_LIMIT_MIB: u64 = 65;
const OBJECTS_LIMIT_MIB: u64 = 2048;

/// A file, or `-` for standard input. It displays with the setting that named it.
pub struct Source {
    setting: String,
    pub path: PathBuf,
    limit_mib: u64,
}

impl Source {
    pub fn new(setting: &str, path: impl Into<PathBuf>) -> Self {
        Self { setting: setting.into(), path: path.into(), limit_mib: SETTINGS_LIMIT_MIB }
    }

    /// A file of Kubernetes objects, which may be long.
    pub fn objects(setting: &str, path: &Path) -> Self {
        Self { limit_mib: OBJECTS_LIMIT_MIB, ..Self::new(setting, path) }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let limit = self.limit_mib << 20;
        let mut bytes = Vec::new();
        let read = if self.path == Path::new("-") {
            io::stdin().take(limit).read_to_end(&mut bytes)
        } else {
            File::open(&self.path).and_then(|file| file.take(limit).read_to_end(&mut bytes))
        };
        let size = read.with_context(|| format!("{self}: cannot read it"))?;
        ensure!(
            (size as u64) < limit,
            "{self}: it is too large: the limit is 32 MiB for a spec, 2 GiB for objects"
        );
        ensure!(!decode(&bytes).trim().is_empty(), "{self}: it is empty");
        Ok(bytes)
    }

    /// Reads it, and names it in whatever `parse` finds wrong.
    pub fn parse<T, E: Into<anyhow::Error>>(&self, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
        parse(&decode(&self.bytes()?)).map_err(|error| error.into().context(self.to_string()))
    }

    /// Reads it as a spec, and logs its warnings.
    pub fn policy(&self) -> Result<Policy> {
        Ok(load_spec(self, &self.bytes()?)?.0)
    }
}

/// Reads a spec, and logs its warnings. Each message starts with `origin`.
///
/// Also returns the spec's own bytes: the file's, or those of the text that holds the spec inside it.
pub fn load_spec<'a>(origin: &dyn fmt::Display, file: &'a [u8]) -> Result<(Policy, Cow<'a, [u8]>)> {
    let (policy, embedded) =
        Policy::from_yaml_with_text(&decode(file)).with_context(|| origin.to_string())?;
    log_warnings(origin, &policy);
    Ok((policy, embedded.map_or(file.into(), |text| text.into_bytes().into())))
}

pub fn log_warnings(origin: &dyn fmt::Display, policy: &Policy) {
    for warning in policy.warnings() {
        tracing::warn!("{}: {warning}", escape(&origin.to_string()));
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.setting, self.path.display())
    }
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Facts with the time from `--now`, or else from the clock.
pub fn time(now: Option<&str>) -> Result<Facts> {
    match now {
        Some(now) => Facts::default().with_rfc3339_time(now).context("--now"),
        None => Ok(Facts::default().with_time(std::time::SystemTime::now())),
    }
}
