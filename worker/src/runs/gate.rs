//! A task at a gate, as the worker holds it while it takes one step.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use courier_core::config::Config;
use courier_core::git::{Checkout, Git};
use courier_core::mailbox::{GatePlace, StepResult};
use courier_core::model::{Gates, Party, Round, TaskRecord, TaskSeq};
use courier_core::{Error, Result};

use crate::ops::{self, Call, Services, Who};
use crate::programs;
use crate::runtime::{Worker, blocking};

#[derive(Clone)]
pub struct Gate {
    services: Arc<Services>,
    pub worker: Arc<Worker>,
    pub place: GatePlace,
    pub record: Arc<TaskRecord>,
    pub gates: Gates,
    pub round: Round,
}

impl Gate {
    /// `None` unless the worker is the task's next mover.
    pub fn load(services: &Arc<Services>, task: TaskSeq) -> Result<Option<Self>> {
        let worker = &services.worker;
        let record = worker.read(|view| view.task_at(task))?;
        Ok(record.and_then(|record| {
            Some(Self {
                services: services.clone(),
                worker: worker.clone(),
                place: GatePlace::of(&record)?,
                gates: record.task.brief.gates.clone()?,
                round: record.open_round()?.clone(),
                record: record.into(),
            })
        }))
    }

    pub async fn store(&self, result: StepResult) -> Result<()> {
        let call = Call::unrepeated(&self.services, Who::Operator, Some(self.gates.config.clone()));
        ops::gates::advance(&call, self.place.clone(), result).await
    }

    /// Stores the result, and follows the task to its next step. Returns whether that is the worker's, in the same round.
    pub async fn advance(&mut self, result: StepResult) -> Result<bool> {
        self.store(result).await?;
        let next = Self::load(&self.services, self.place.task)?
            .filter(|next| next.place.round == self.place.round);
        Ok(next.map(|next| *self = next).is_some())
    }

    /// Completes once the task has left this step, as at a cancel, or the worker is stopping.
    pub async fn called_off(&self) {
        let has_left = || {
            // A look that fails must not end a check.
            let record = self.worker.read(|view| view.task_at(self.place.task));
            let place = record.map(|record| GatePlace::of(&record?));
            Ok(place.is_ok_and(|place| place.as_ref() != Some(&self.place)).then_some(()))
        };
        let left = self.worker.changes.wait_for([self.author()], None, has_left);
        self.worker.stopping.run_until_cancelled(left).await;
    }

    pub async fn unless_called_off<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.called_off() => None,
            found = wait => Some(found),
        }
    }

    /// Runs work that starts `git`, off the thread that serves clients.
    pub async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let gate = self.clone();
        blocking(move || work(&gate)).await?
    }

    pub fn author(&self) -> &Party {
        &self.record.assignment.pin.party
    }

    /// A typo in the file must not let a check run under the defaults.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.worker.settings.of_client(Some(&self.gates.config))
    }

    pub fn git(&self) -> Git {
        programs::git(&self.worker, self.gates.search_path.clone())
    }

    pub fn folder(&self) -> Result<&Path> {
        match self.round.folder.as_deref() {
            Some(folder) if folder.is_dir() => Ok(folder),
            folder => Err(Error::refused(format!(
                "the folder in which its receiver worked is not there: {}",
                folder.map_or(PathBuf::from("none is known"), Path::to_owned).display()
            ))),
        }
    }

    /// `None` outside a repository, which only a task that is not to land can do without.
    pub fn checkout(&self) -> Result<Option<Checkout>> {
        if self.round.folder.is_none() && !self.gates.terms.needs_a_folder() {
            return Ok(None);
        }
        match Checkout::find(&self.git(), self.folder()?)? {
            None if self.gates.terms.land.is_some() => {
                Err(Error::refused(format!("{} is in no Git repository", self.folder()?.display())))
            }
            found => Ok(found),
        }
    }
}
