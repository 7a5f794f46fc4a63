//! Pools and plans with fixtures of agents, and with git.

mod members;
mod own_pools;
mod projects;
