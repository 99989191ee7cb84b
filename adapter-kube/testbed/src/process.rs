//! Programs, run to their end or in the background.

use std::fs;
use std::io::{BufRead, BufReader, PipeReader, Write};
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use crate::eventually;

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }
}

pub fn finish(command: &mut Command, stdin: &str) -> Outcome {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        piped.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", piped.get_program()));
    let mut input = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(stdin.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A program in the background, killed when this is dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
    _unread: Option<PipeReader>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen().unwrap()).spawn().unwrap();
        Self { child, log, _unread: None }
    }

    /// Nobody reads its output after the line that says where it listens.
    pub fn start_unread(command: &mut Command) -> Self {
        let (mut log, (reader, writer)) = (NamedTempFile::new().unwrap(), std::io::pipe().unwrap());
        let child =
            command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let mut lines = BufReader::new(&reader).lines().map(Result::unwrap);
        writeln!(log, "{}", lines.find(|line| line.contains("listening")).unwrap()).unwrap();
        Self { child, log, _unread: Some(reader) }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// Waits until this many lines hold all of `words`, and gives the last of them.
    #[track_caller]
    pub fn logs_times(&self, times: usize, words: &[&str]) -> String {
        eventually(&format!("{words:?} in the log"), || self.lines(words).into_iter().nth(times - 1))
    }

    #[track_caller]
    pub fn logs(&self, words: &[&str]) -> String {
        self.logs_times(1, words)
    }

    pub fn lines(&self, words: &[&str]) -> Vec<String> {
        self.log()
            .lines()
            .filter(|line| words.iter().all(|word| line.contains(word)))
            .map(String::from)
            .collect()
    }

    /// Where it says that it listens.
    pub fn address(&self) -> String {
        let line = self.logs(&["listening"]);
        line[line.find("127.0.0.1:").unwrap()..]
            .chars()
            .take_while(|c| matches!(c, '0'..='9' | '.' | ':'))
            .collect()
    }

    /// The value of the sample that starts so, on its `/metrics` page.
    pub fn metric(&self, sample: &str) -> Option<f64> {
        crate::sample(&crate::plain_get(&self.address(), "/metrics").1, sample)
    }

    pub fn wait_until_ready(&self) {
        self.readiness_becomes(200);
    }

    #[track_caller]
    pub fn readiness_becomes(&self, status: u16) {
        let is_so = || crate::plain_get(&self.address(), "/readyz").0 == status;
        eventually(&format!("/readyz to be {status}"), || is_so().then_some(()));
    }

    /// The most memory that it has had resident, while it lives.
    pub fn peak_mib(&self) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim_end_matches("kB").trim();
        Some(kib.parse::<f64>().ok()? / 1024.0)
    }

    pub fn signal(&self, signal: &str) {
        finish(Command::new("kill").args(["-s", signal, &self.child.id().to_string()]), "").success();
    }

    /// Its exit code, once it has ended; -1 if by a signal.
    pub fn ended(&mut self) -> Option<i32> {
        self.child.try_wait().unwrap().map(|status| status.code().unwrap_or(-1))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("its log ends:\n{}", &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]);
        }
    }
}
