//! Confinement on Linux: Landlock for files and signals, seccomp for sockets.

use std::collections::BTreeMap;
use std::error::Error;
use std::process::{Child, Command};
use std::{io, thread};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::Fence;

/// The first that keeps a file outside from being truncated.
const REQUIRED: ABI = ABI::V3;
/// The first that also keeps signals in.
const WANTED: ABI = ABI::V6;
/// On x86-64, every call has a second number with this bit set.
const X32_BIT: i64 = 0x4000_0000;
const SOCKET_TYPE_MASK: u64 = 0xf;

pub fn can_confine() -> Result<(), &'static str> {
    ruleset()
        .map(drop)
        .map_err(|_| "this kernel lacks Landlock 3 (Linux 6.2 or later, with Landlock enabled)")
}

/// Both restrictions bind the calling thread and its children, so the guard's other threads stay
/// free to end the command, and out of its reach.
pub fn spawn_confined(command: &mut Command, fence: &Fence) -> io::Result<Child> {
    let spawn = || confine_thread(fence).map_err(io::Error::other).and_then(|()| command.spawn());
    thread::scope(|scope| scope.spawn(spawn).join())
        .unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))
}

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .scope(Scope::from_all(WANTED))?
        .create()
}

fn confine_thread(fence: &Fence) -> Result<(), Box<dyn Error + Send + Sync>> {
    // With a device node of its own, root could write to the disk itself.
    let writing = AccessFs::from_all(WANTED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    ruleset()?
        .add_rules(path_beneath_rules(&fence.readable, AccessFs::from_read(WANTED)))?
        .add_rules(path_beneath_rules(&fence.writable, writing))?
        .restrict_self()?;
    Ok(seccompiler::apply_filter(&socket_filter(fence.network)?)?)
}

/// A local socket leads to programs that are not confined, the worker among them.
fn socket_filter(network: bool) -> Result<BpfProgram, BackendError> {
    let argument = |index, comparison, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value as u64)
    };
    let families_other_than = |allowed: &[i32]| {
        let conditions = allowed.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family));
        SeccompRule::new(conditions.collect::<Result<_, _>>()?)
    };
    let of_type =
        |kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind)?]);
    let always = Vec::new;
    let sockets = match network {
        true => vec![families_other_than(&[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK])?],
        false => always(),
    };
    let denied = [
        (libc::SYS_socket, sockets),
        // One of a datagram pair can still be pointed at any address.
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]),
        // It opens sockets without the calls above.
        (libc::SYS_io_uring_setup, always()),
    ];
    let both_numbers =
        |(call, rules): (i64, Vec<_>)| [(call | X32_BIT, rules.clone()), (call, rules)];
    let rules: BTreeMap<_, _> = denied.into_iter().flat_map(both_numbers).collect();
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?
        .try_into()
}
