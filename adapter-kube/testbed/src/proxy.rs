//! Stands between the approver and the real server, for what that server will not do on cue:
//! fail, and pause at just the wrong moment.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Api, ControlPlane};

pub enum Fault {
    /// Answers with this status and body, without asking the server.
    Answer(u16, Value),
    /// Answers as the API server's flow control does, with this many seconds as `Retry-After`.
    TooManyRequests(u32),
    /// Begins an answer, and sends no more.
    Silence,
    /// Never answers.
    Hang,
    /// Passes the request on, and hangs up in place of the answer.
    LoseAnswer,
    /// Passes the request on, and holds the answer back for this long.
    AnswerLate(Duration),
    /// Passes the request on, and gives the answer this `Date`.
    Dated(&'static str),
}

pub struct Proxy {
    /// Each request, and its User-Agent.
    seen: Arc<Mutex<Vec<(String, String)>>>,
    watches: Arc<Mutex<Vec<TcpStream>>>,
}

impl Proxy {
    /// Writes `proxy/kubeconfig`. `before` is given each `METHOD /path` before it is passed on.
    pub fn start(
        plane: &ControlPlane,
        before: impl Fn(&str) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        plane.write_kubeconfig(
            "proxy",
            json!({"server": format!("http://{}", listener.local_addr().unwrap())}),
            json!({}),
        );
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (api, record) = (plane.api.clone(), seen.clone());
        let before = Arc::new(move |request: &str, user_agent: &str| {
            record.lock().unwrap().push((request.to_owned(), user_agent.to_owned()));
            before(request)
        });
        let watches = Arc::new(Mutex::new(Vec::new()));
        let proxy = Self { seen, watches: watches.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (api, before, watches) = (api.clone(), before.clone(), watches.clone());
                thread::spawn(move || {
                    let _ = relay(&stream, &api, &|request, user_agent| {
                        if request.contains("watch=true") {
                            watches.lock().unwrap().extend(stream.try_clone());
                        }
                        before(request, user_agent)
                    });
                    stream.shutdown(Shutdown::Both)
                });
            }
        });
        proxy
    }

    pub fn end_watches(&self) {
        self.watches.lock().unwrap().drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// How many requests so far held this text.
    pub fn count(&self, text: &str) -> usize {
        self.seen.lock().unwrap().iter().filter(|(request, _)| request.contains(text)).count()
    }

    pub fn user_agents(&self) -> Vec<String> {
        self.seen.lock().unwrap().iter().map(|(_, user_agent)| user_agent.clone()).collect()
    }
}

fn relay(mut stream: &TcpStream, api: &Api, before: &dyn Fn(&str, &str) -> Option<Fault>) -> io::Result<u64> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((request, _)) = head.first().and_then(|line| line.rsplit_once(' ')) else { return Ok(0) };
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let user_agent = head.iter().find_map(|line| line.strip_prefix("user-agent: ")).unwrap_or_default();
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let fault = before(request, user_agent);
    let seconds = if let Some(Fault::TooManyRequests(seconds)) = fault { seconds } else { 1 };
    let date = if let Some(Fault::Dated(date)) = fault { format!("date: {date}\r\n") } else { String::new() };
    let (status, mut answer): (_, Box<dyn Read>) = match fault {
        Some(Fault::TooManyRequests(_)) => {
            (429, Box::new(&b"Too many requests, please try again later."[..]))
        }
        Some(Fault::Silence) => (200, Box::new(reader)),
        Some(Fault::Hang) => return io::copy(&mut reader, &mut io::sink()),
        Some(Fault::Answer(status, body)) => (status, Box::new(io::Cursor::new(body.to_string()))),
        fault => {
            let (method, path) = request.split_once(' ').unwrap();
            let response = api.send(method, path, &body).map_err(io::Error::other)?;
            match fault {
                Some(Fault::LoseAnswer) => return Ok(0),
                Some(Fault::AnswerLate(delay)) => thread::sleep(delay),
                _ => {}
            }
            (response.status().as_u16(), Box::new(response.into_body().into_reader()))
        }
    };
    let retry_after = if status == 429 { format!("retry-after: {seconds}\r\n") } else { String::new() };
    write!(
        stream,
        "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\n{retry_after}{date}connection: close\r\n\r\n"
    )?;
    io::copy(&mut answer, &mut stream)
}
