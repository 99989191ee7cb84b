//! The `csr-approver` command: files, the Kubernetes API and HTTP around `policy-core`.

mod commands;
mod local_io;
mod net;
mod services;

use std::process::ExitCode;
use std::time::Duration;

use clap::CommandFactory;

use commands::cli::{Cli, Command};
use commands::{Outcome, certificates, check, diff, doctor, import, lint, manifests, run, token};
use local_io::log::WhenFull;
use local_io::{errors, log, output, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::from_arguments();
    let queue = cli.log_queue();
    log::start(cli.log_format, queue.is_some());
    if let Some(when_full) = queue {
        log::QUEUE.start(when_full);
    }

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
        Some(Command::Token(args)) => (token::run(args).await, 2),
        Some(Command::Import(args)) => (import::run(args), 2),
        Some(Command::Manifests(args)) => (manifests::run(&args, cli.log_format), 2),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "csr-approver", &mut script);
            (output::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Success), 2)
        }
    };
    let code = match outcome {
        Ok(Outcome::Success) => 0,
        Ok(Outcome::Failure) => 1,
        Err(error) => {
            tracing::error!("{}", errors::describe(&error));
            on_error
        }
    };
    let is_a_pass = queue == Some(WhenFull::WaitASecond);
    let is_whole = flush_the_log(is_a_pass && code == 0).await;
    ExitCode::from(if is_a_pass && !is_whole { 1 } else { code })
}

/// A patient flush waits for its reader, such as a pager, until it is told to stop. Returns whether no line was lost.
async fn flush_the_log(is_patient: bool) -> bool {
    let give_up = async {
        match signal::stop_requested() {
            Ok(stop) if is_patient => stop.await,
            _ => tokio::time::sleep(Duration::from_secs(2)).await,
        }
    };
    tokio::select! {
        biased;
        () = log::QUEUE.flushed() => log::QUEUE.lost() == 0,
        () = give_up => false,
    }
}
