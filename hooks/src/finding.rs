//! What `courier doctor` learns from a host's settings.

use std::path::Path;

/// The name of the finding on whether the user has told a host to trust Courier's hooks.
pub const HOOK_TRUST: &str = "hook trust";

pub struct Finding {
    pub name: &'static str,
    pub detail: String,
    /// `None` if all is well.
    pub remedy: Option<String>,
}

impl Finding {
    /// `switch` is the setting in `file` that keeps Courier's hooks from running, if one does.
    pub(crate) fn of_hook_switch(switch: Option<&str>, file: &Path) -> Self {
        let detail = match switch {
            Some(switch) => {
                format!("`{switch}` in {} switches Courier's hooks off", file.display())
            }
            None => format!("nothing in {} switches them off", file.display()),
        };
        let remedy =
            switch.map(|_| "Change that setting: no session registers without hooks.".into());
        Self { name: "hooks", detail, remedy }
    }

    /// `inbound` is the value of `crossSessionInbound` in `file`. `None` if that lets mail through.
    pub(crate) fn of_inbound(inbound: &serde_json::Value, file: &Path) -> Option<Self> {
        (!inbound.is_null() && inbound != "accept").then(|| Self {
            name: "outside messages",
            detail: format!(
                "`crossSessionInbound` is {inbound} in {}, so its sessions can send mail, and Courier brings them none",
                file.display()
            ),
            remedy: Some("To have them receive mail, remove that setting or set it to \"accept\".".into()),
        })
    }
}
