//! `check`: verdicts for CSRs in files.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use policy_core::tools::{self, Batch};
use policy_core::{Code, Decision, InputError, Kind, Node, Request, Verdict, escape};
use rayon::prelude::*;

use super::{Outcome, SpecFile};
use crate::local_io::errors::describe;
use crate::local_io::input::{self, Source};
use crate::local_io::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecFile,

    /// The cluster's Nodes, from `oc get nodes -o json` [default: unknown]
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,

    /// Judge as if it were this time [default: now]
    #[arg(long, value_name = "RFC3339")]
    now: Option<String>,

    /// Judge CSRs that have been decided as if they had not
    #[arg(long)]
    as_pending: bool,

    /// A table, or one JSON array in input order
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// CSR objects as JSON or YAML, or bare PEM; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let policy = args.spec.source().policy()?;
    let mut facts = input::time(args.now.as_deref())?;
    if let Some(path) = &args.nodes {
        facts = facts.with_nodes(Source::objects("--nodes", path).parse(Node::from_documents)?);
    }

    let (mut requests, mut unusable) = (Vec::new(), 0);
    for path in &args.files {
        match read(path) {
            Ok(read) => requests.extend(read),
            Err(error) if args.files.len() == 1 => return Err(error),
            Err(error) => {
                tracing::error!("{}", describe(&error));
                unusable += 1;
            }
        }
    }
    if args.as_pending {
        requests = requests.into_iter().map(|request| request.map(tools::as_pending)).collect();
    } else if requests.iter().flatten().any(|request| !request.is_pending()) {
        tracing::info!("to judge the CSRs that are decided already, give --as-pending");
    }
    let batch = Batch::new(&policy, requests.iter().flatten());
    let evaluate = |request| batch.evaluate(&request, &facts);
    let verdicts: Vec<_> =
        requests.into_par_iter().map(|request| request.map_or_else(Verdict::from, evaluate)).collect();

    match args.output {
        Format::Json => output::print_json(&verdicts)?,
        Format::Text => output::print(&table(&verdicts)?)?,
    }
    ensure!(unusable == 0, "{unusable} of {} files could not be used", args.files.len());
    let rejects = verdicts.iter().any(|verdict| verdict.decision() == Decision::Reject);
    Ok(if rejects { Outcome::Failure } else { Outcome::Success })
}

fn read(path: &Path) -> Result<Vec<Result<Request, InputError>>> {
    let mut requests = Source::objects("file", path).parse(Request::from_documents)?;
    if let [Ok(request)] = &mut requests[..]
        && request.is_bare_pem()
    {
        let name = path.to_string_lossy();
        tracing::info!("{} is bare PEM: taken as the node in its CN asking for itself", escape(&name));
        *request = request.clone().with_name(name);
    }
    Ok(requests)
}

fn table(verdicts: &[Verdict]) -> Result<String> {
    let cell = |text: Option<&str>| escape(text.filter(|text| !text.is_empty()).unwrap_or("-"));
    let row = |verdict: &Verdict| {
        let (decision, colour) = (verdict.decision(), colour(verdict));
        let kind = cell(verdict.kind().map(Kind::as_str));
        [cell(Some(verdict.name())), kind, cell(verdict.node()), format!("{colour}{decision}{colour:#}")]
    };
    // The second column is always as wide as the longest kind.
    let heading = ["NAME", "KIND     ", "NODE", "DECISION"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(verdicts.iter().map(row)).collect();
    let mut lines = output::aligned(&rows).into_iter();
    let mut text = lines.next().unwrap_or_default();
    for (line, verdict) in lines.zip(verdicts) {
        text += &line;
        let colour = colour(verdict);
        for reason in verdict.reasons() {
            let hint = match reason.code() {
                Code::FactsUnknown => "; give them with --nodes",
                code => output::hint(verdict, code),
            };
            writeln!(text, "  {colour}{}{colour:#}: {}{hint}", reason.code(), reason.message())?;
        }
    }
    let counts = [Decision::Approve, Decision::Reject, Decision::Defer, Decision::Ignore].map(|decision| {
        format!("{} {decision}", verdicts.iter().filter(|v| v.decision() == decision).count())
    });
    writeln!(text, "\n{}", counts.join(", "))?;
    Ok(text)
}

fn colour(verdict: &Verdict) -> Style {
    match verdict.decision() {
        Decision::Approve => AnsiColor::Green.on_default(),
        Decision::Reject => AnsiColor::Red.on_default(),
        Decision::Defer => AnsiColor::Yellow.on_default(),
        _ => Style::new().dimmed(),
    }
}
