//! Registering Courier with its hosts: plan every edit first, then apply all of them or none.

use std::path::PathBuf;

use courier_core::model::Contract;
use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, Setup};

pub use crate::adoption::{Adoption, adopt_settings};
pub use crate::registration::Registration;
pub use crate::settings::change::{Change, apply};

use crate::cua::Cua;
use crate::host::Host;
use crate::registration::{Goal, SettingsFile};
use crate::settings::original::Reversal;
use crate::settings::unicode;

impl Registration {
    pub fn new(setup: &Setup, host: &dyn Host, role: Role, allow_tools: bool) -> Result<Self> {
        Ok(Self {
            program: unicode(&setup.program)?,
            hook_program: unicode(setup.client_program().as_ref().unwrap_or(&setup.program))?,
            home: unicode(&home_of(host)?)?,
            allow_tools,
            approvals: false,
            cua: None,
            harness: host.harness(),
            role,
            contract: Contract::Compact,
            mailbox: unicode(setup.mailbox.database())?,
            config: unicode(&setup.config_path())?,
        })
    }
}

pub fn home_of(host: &dyn Host) -> Result<PathBuf> {
    host.home().ok_or_else(|| {
        Error::invalid(format!("cannot find {}'s settings folder. Set HOME.", host.name()))
    })
}

/// The changes that would install Courier in the host or, given `None`, uninstall it. Writes nothing.
pub fn plan(host: &dyn Host, wanted: Option<&Registration>) -> Result<Vec<Change>> {
    let home = home_of(host)?;
    let policy = wanted.and_then(|registration| registration.cua.as_ref()).map(Cua::plan_policy);
    let plan_file = |file: &SettingsFile| {
        let path = host.locate(&home, file.path);
        match wanted {
            Some(registration) => Change::plan(file.part, path, true, |text| {
                (file.edit)(text, Goal::Install(registration))
            }),
            None => {
                Change::plan_uninstall(file.part, path, &HostFile { harness: host.harness(), file })
            }
        }
    };
    policy.into_iter().chain(host.files().iter().map(plan_file)).collect()
}

pub fn is_installed_in(host: &dyn Host) -> Result<bool> {
    Ok(plan(host, None)?.iter().any(Change::changes_anything))
}

struct HostFile<'a> {
    harness: Harness,
    file: &'a SettingsFile,
}

impl Reversal for HostFile<'_> {
    fn uninstall(&self, text: &str, original: &str) -> Result<String> {
        (self.file.edit)(text, Goal::Uninstall { original })
    }

    fn installs(&self, text: &str) -> Vec<String> {
        let examples =
            [false, true].map(|allow_tools| Registration::example(self.harness, allow_tools));
        examples
            .into_iter()
            .flat_map(|example| [example.clone(), example.with_approvals(true)])
            .flat_map(|example| [example.clone(), example.with_contract(Contract::Full)])
            .filter_map(|example| (self.file.edit)(text, Goal::Install(&example)).ok())
            .collect()
    }
}

/// The warning that the host will ask before Courier's tools. `None` if this install approves them,
/// or an earlier one has.
pub(crate) fn approval_step(host: &dyn Host, registration: &Registration) -> Option<String> {
    let differences = |allow_tools| -> Option<Vec<_>> {
        let changes =
            plan(host, Some(&Registration { allow_tools, ..registration.clone() })).ok()?;
        Some(changes.into_iter().map(|change| change.difference).collect())
    };
    let would_add_rules = differences(registration.allow_tools) != differences(true);
    would_add_rules.then(|| {
        format!(
            "{} will ask before Courier's tools. `courier install --allow-tools --apply` approves the mailbox tools.",
            host.name()
        )
    })
}
