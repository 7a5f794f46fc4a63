//! Setting up a hub, and getting into one. These run in a command, which then has the worker read the files again.
//! The worker's own part is `doors/link`.

mod accounts;
pub(crate) mod connection;
mod invitation;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use courier_core::hub::{AUTHORITY, HubFolder, Member, Membership, Register, Server, no_hub};
use courier_core::lock::{HeldLock, Lock};
use courier_core::{Error, MachineName, MailboxPaths, Result, digest, limits, text};
use nkeys::KeyPair;

pub use self::invitation::Invitation;
pub use self::server::{Address, await_server};

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// The hub's files, which no other command changes meanwhile.
pub struct Hub {
    folder: HubFolder,
    _lock: HeldLock,
}

/// What `courier hub start` was told. Whatever is absent stays as it was.
pub struct Start {
    pub name: Option<MachineName>,
    pub listen: Option<Address>,
    pub address: Option<Address>,
    pub program: Option<PathBuf>,
    /// The user's own servers, their CA, and how many of them keep each stream.
    pub external: Vec<Address>,
    pub authority: Option<PathBuf>,
    pub replicas: Option<usize>,
}

impl Hub {
    pub fn open(mailbox: &MailboxPaths) -> Result<Self> {
        let busy = || Error::refused("another `courier hub` command is at work. Try again.");
        let _lock = Lock::Hub.acquire_within(mailbox, LOCK_PATIENCE)?.ok_or_else(busy)?;
        Ok(Self { folder: HubFolder::of(mailbox), _lock })
    }

    /// Writes the files of a new hub, or changes those of this machine's own. Its keys stay.
    pub fn start(&self, start: Start) -> Result<Register> {
        let (former, member) = (self.folder.register()?, self.folder.membership()?);
        let name = own_name(start.name.clone(), member.as_ref())?;
        let server = self.server_for(&start, former.as_ref())?;
        let addresses = public_addresses(&start, server.as_ref(), former.as_ref())?;
        let seed = member.as_ref().map_or_else(new_seed, |member| Ok(member.seed.clone()))?;
        let (members, revoked) =
            former.map_or((BTreeMap::new(), BTreeSet::new()), |it| (it.members, it.revoked));
        let mut register = Register { addresses, server, members, revoked };
        admit(&mut register, &name, &seed)?;
        if let Some(file) = &start.authority {
            let pem = text::read_file(file, limits::SETTINGS_FILE_BYTES);
            let pem = pem.map_err(|cause| Error::file("read", file, cause))?;
            self.folder.write(AUTHORITY, &invitation::only_certificates(&pem)?)?;
        }
        self.store(&register)?;
        self.folder.store_membership(&Membership {
            hub: name.clone(),
            machine: name,
            addresses: match &register.server {
                Some(server) => {
                    vec![server.listen.parse::<Address>()?.seen_from_here().to_string()]
                }
                None => register.addresses.clone(),
            },
            is_own_server: register.server.is_some(),
            replicas: start.replicas.or(member.map(|it| it.replicas)).unwrap_or(1),
            seed,
        })?;
        Ok(register)
    }

    /// A machine that has an invitation gets a new key, and its old one stops working.
    pub fn invite(&self, machine: MachineName, address: Option<Address>) -> Result<Invitation> {
        let (own, mut register) = self.own_hub()?;
        if machine == own.machine {
            return Err(Error::refused(format!(
                "`{machine}` is this machine. Choose another name."
            )));
        }
        let seed = new_seed()?;
        admit(&mut register, &machine, &seed)?;
        if register.members.len() > limits::MACHINES {
            return Err(Error::invalid(format!(
                "a hub has at most {} machines. Revoke one first.",
                limits::MACHINES
            )));
        }
        self.store(&register)?;
        server::reload(&self.folder, &own, &register)?;
        let addresses = address.map_or(register.addresses, |it| vec![it.to_string()]);
        let authority = std::fs::read_to_string(self.folder.path().join(AUTHORITY)).ok();
        Ok(Invitation { membership: Membership { machine, addresses, seed, ..own }, authority })
    }

    pub fn revoke(&self, machine: MachineName) -> Result<()> {
        let (own, mut register) = self.own_hub()?;
        if machine == own.machine {
            return Err(Error::refused(format!(
                "`{machine}` is this machine. `courier hub leave` ends its hub."
            )));
        }
        let member = register.members.remove(&machine);
        if member.is_none() && !register.revoked.contains(&machine) {
            let suggestion = text::suggestion(
                machine.as_str(),
                register.members.keys().map(MachineName::as_str),
            );
            return Err(Error::not_found(format!(
                "no machine `{machine}` was invited.{suggestion} `courier hub status` shows those that were."
            )));
        }
        register.revoked.insert(machine);
        self.store(&register)?;
        server::reload(&self.folder, &own, &register)?;
        member.iter().for_each(|member| server::clear_store(&self.folder, member));
        Ok(())
    }

    /// Nothing is stored until the hub has let the invitation in.
    pub fn join(&self, invitation: &Invitation) -> Result<()> {
        let new = &invitation.membership;
        let old = self.folder.membership()?;
        if let Some(old) =
            old.as_ref().filter(|old| (&old.machine, &old.hub) != (&new.machine, &new.hub))
        {
            return Err(in_another_hub(old));
        }
        if old.as_ref() != Some(new) {
            connection::try_out(invitation)?;
        }
        invitation.authority.as_ref().map_or(Ok(()), |pem| self.folder.write(AUTHORITY, pem))?;
        self.folder.store_membership(new)
    }

    /// What a server needs to know of the hub.
    pub fn config(&self) -> Result<String> {
        accounts::config(&self.own_hub()?.1)
    }

    /// Whether the user runs the server, and so must give it each new [`Self::config`].
    pub fn is_external(&self) -> Result<bool> {
        Ok(self.own_hub()?.1.server.is_none())
    }

    fn own_hub(&self) -> Result<(Membership, Register)> {
        let own = self.folder.membership()?.ok_or_else(no_hub)?;
        let elsewhere =
            || Error::refused(format!("`{}` keeps this hub. Run the command there.", own.hub));
        let register = self.folder.register()?.ok_or_else(elsewhere)?;
        Ok((own, register))
    }

    fn server_for(&self, start: &Start, former: Option<&Register>) -> Result<Option<Server>> {
        let is_external = !start.external.is_empty()
            || (former.is_some_and(|it| it.server.is_none()) && start.listen.is_none());
        if former.is_some_and(|it| it.server.is_none() != is_external) {
            return Err(Error::refused(
                "a hub cannot move between Courier's server and your own. Run `courier hub leave` first.",
            ));
        }
        if is_external {
            return Ok(None);
        }
        let former = former.and_then(|it| it.server.as_ref());
        let listen =
            start.listen.as_ref().map(Address::to_string).or(former.map(|it| it.listen.clone()));
        let listen = listen.ok_or_else(|| {
            Error::invalid("say where the hub is to listen, as in --listen 0.0.0.0:4222 for every network of this machine.")
        })?;
        let known = former.map(|it| it.program.clone()).filter(|program| program.exists());
        Ok(Some(Server {
            program: server::find(start.program.clone().or(known))?,
            listen,
            admin_seed: former.map_or_else(new_seed, |it| Ok(it.admin_seed.clone()))?,
        }))
    }

    /// The register is written last, since the supervisor starts the server once that is there.
    fn store(&self, register: &Register) -> Result<()> {
        if register.server.is_some() {
            server::write_files(&self.folder, register)?;
        }
        self.folder.store_register(register)
    }
}

fn own_name(given: Option<MachineName>, member: Option<&Membership>) -> Result<MachineName> {
    match (given, member) {
        (given, Some(old))
            if old.hub != old.machine || given.as_ref().is_some_and(|it| *it != old.machine) =>
        {
            Err(in_another_hub(old))
        }
        (_, Some(old)) => Ok(old.machine.clone()),
        (given, None) => {
            given.ok_or_else(|| Error::invalid("give this machine a name, as in --name build."))
        }
    }
}

fn public_addresses(
    start: &Start,
    server: Option<&Server>,
    former: Option<&Register>,
) -> Result<Vec<String>> {
    let given: Vec<_> =
        start.address.iter().chain(&start.external).map(Address::to_string).collect();
    let has_moved = former
        .is_none_or(|it| it.server.as_ref().map(|it| &it.listen) != server.map(|it| &it.listen));
    Ok(match server {
        _ if !given.is_empty() => given,
        Some(server) if has_moved => {
            vec![server.listen.parse::<Address>()?.seen_from_elsewhere()?.to_string()]
        }
        _ => former.map(|it| it.addresses.clone()).unwrap_or_default(),
    })
}

fn admit(register: &mut Register, machine: &MachineName, seed: &str) -> Result<()> {
    let public_key = public_key(seed)?;
    let new_account = || format!("courier-{machine}-{}", &digest(&public_key)[..8]);
    let account = register.members.remove(machine).map_or_else(new_account, |known| known.account);
    register.members.insert(machine.clone(), Member { public_key, account });
    register.revoked.remove(machine);
    Ok(())
}

fn in_another_hub(membership: &Membership) -> Error {
    Error::refused(format!(
        "this machine is already `{}`, in the hub of `{}`. Run `courier hub leave` first.",
        membership.machine, membership.hub
    ))
}

fn new_seed() -> Result<String> {
    KeyPair::new_user().seed().map_err(|cause| Error::other(format!("cannot make a key: {cause}")))
}

fn public_key(seed: &str) -> Result<String> {
    let key = KeyPair::from_seed(seed)
        .map_err(|_| Error::invalid("the key is damaged. Get a new invitation."))?;
    Ok(key.public_key())
}
