//! The `csr-approver` command: files, the Kubernetes API and HTTP around `policy-core`.

mod commands;
mod net;
mod services;
mod shared;

use std::process::ExitCode;

use clap::CommandFactory;

use commands::cli::{Cli, Command};
use commands::{Outcome, certificates, check, diff, doctor, import, lint, manifests, run};
use shared::{errors, log, output};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::from_arguments();
    log::start(cli.log_format, matches!(cli.command, None | Some(Command::Run(_) | Command::Webhook(_))));
    let _queued = cli.is_a_server().then(log::Queued::start);

    // Commands that report use 1 for a finding, so for them a failure is 2.
    let (outcome, on_error) = match cli.command {
        None => (run::drop_in(cli.drop_in).await, 1),
        Some(Command::Run(args)) => (run::run(args).await, 1),
        Some(Command::Webhook(args)) => (commands::webhook::run(args).await, 1),
        Some(Command::Check(args)) => (check::run(&args), 2),
        Some(Command::Lint(args)) => (lint::run(&args), 2),
        Some(Command::Diff(args)) => (diff::run(&args), 2),
        Some(Command::Doctor(args)) => (doctor::run(args).await, 2),
        Some(Command::Certificates(args)) => (certificates::run(args).await, 2),
        Some(Command::Import(args)) => (import::run(args), 2),
        Some(Command::Manifests(args)) => (manifests::run(&args), 2),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "csr-approver", &mut script);
            (output::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Success), 2)
        }
    };
    ExitCode::from(match outcome {
        Ok(Outcome::Success) => 0,
        Ok(Outcome::Failure) => 1,
        Err(error) => {
            tracing::error!("{}", errors::describe(&error));
            on_error
        }
    })
}
