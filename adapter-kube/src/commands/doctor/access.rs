//! Permissions that the approver lacks.

use anyhow::Result;
use policy_core::Policy;

use super::Report;
use crate::local_io::errors::status_code;
use crate::net::cluster::names::account;
use crate::net::cluster::permissions::{Mode, Permission, lacking, needed, optional};
use crate::net::cluster::{Cluster, retry};

pub struct Lacking {
    who: String,
    /// The installed account was meant, but only the caller could be checked.
    is_a_stand_in: bool,
    needed: Vec<Permission>,
    optional: Vec<Permission>,
}

/// Whose permissions to check, and for what.
pub struct Subject<'a> {
    pub user: Option<&'a str>,
    pub installed_in: Option<&'a str>,
    pub mode: Mode,
}

pub async fn read(cluster: &Cluster, policy: &Policy, subject: Subject<'_>) -> Result<Lacking> {
    let installed = subject.installed_in.map(account);
    let check = async |user: Option<&str>, is_a_stand_in| {
        anyhow::Ok(Lacking {
            who: user.unwrap_or("the caller").into(),
            is_a_stand_in,
            needed: retry(|| lacking(cluster, user, needed(policy, subject.mode))).await?,
            optional: retry(|| lacking(cluster, user, optional(subject.mode))).await?,
        })
    };
    match check(subject.user.or(installed.as_deref()), false).await {
        Err(error) if subject.user.is_none() && status_code(&error) == Some(403) => check(None, true).await,
        found => found,
    }
}

pub fn examine(Lacking { who, is_a_stand_in, needed, optional }: &Lacking, report: &mut Report) {
    if *is_a_stand_in {
        report.note("you may not impersonate the approver's account, so your own permissions are checked in its place");
    }
    if needed.is_empty() {
        report.in_order(format!("{who} has every permission that this spec needs"));
    }
    for permission in needed {
        let message = format!("{who} may not {permission}, which this spec needs");
        report.find("missing-permission", &permission.resource, &message, report.site.install());
    }
    for permission in optional {
        let what = if permission.resource == "events" { "reasons show" } else { "certificates may be" };
        report.note_one_of(what, format!("{who} may not {permission}, so {what} only in the log"));
    }
}
