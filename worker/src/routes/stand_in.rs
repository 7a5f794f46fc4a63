//! Both ends of the route to the stand-in agents of `courier demo`.
//!
//! A stand-in announces itself with a file in its throw-away host folder, so no real session is
//! ever reached this way. On each connection it says whether its composer is free, and then takes a wake.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session};
use courier_core::{SessionId, frame};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::{Prepared, Ready, Target, held, uncertain};

const FREE: &str = "free\n";
const DRAFT: &str = "draft\n";
const TAKEN: &str = "taken\n";

fn port_file(home: &Path, session: &SessionId) -> PathBuf {
    home.join(format!("courier-stand-in-{session}.port"))
}

pub(super) fn leads_to(session: &Session) -> bool {
    session.endpoint.home.as_ref().is_some_and(|home| port_file(home, &session.session_id).exists())
}

pub(super) async fn prepare(target: &Target) -> Prepared {
    let file = target
        .session
        .endpoint
        .home
        .as_ref()
        .map(|home| port_file(home, &target.session.session_id));
    let Some(port) = file.and_then(|file| std::fs::read_to_string(file).ok()?.parse::<u16>().ok())
    else {
        return Ok(None);
    };
    let failed =
        |cause: io::Error| WakeOutcome::Failed(format!("the stand-in did not answer: {cause}"));
    let mut stream = tokio::io::BufReader::new(
        tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?,
    );
    let mut line = String::new();
    stream.read_line(&mut line).await.map_err(failed)?;
    if line != FREE {
        return Err(held(HoldReason::Draft, "the user has an unsent draft in the composer"));
    }
    Ok(Some(Ready::new(Route::StandIn, async move |wake| {
        let exchange = async {
            stream.write_all(&frame::encode(&wake.text())?).await?;
            line.clear();
            stream.read_line(&mut line).await
        };
        match exchange.await {
            Ok(_) if line == TAKEN => WakeOutcome::Submitted { priority_action: None },
            _ => uncertain("the connection closed before the host answered"),
        }
    })))
}

/// The stand-in's end.
pub struct Door(TcpListener);

/// A wake whose sender awaits an answer. Dropping it leaves the wake uncertain.
pub struct Knock {
    stream: TcpStream,
    pub text: String,
}

impl Door {
    pub fn open(home: &Path, session: &SessionId) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        std::fs::create_dir_all(home)?;
        std::fs::write(port_file(home, session), listener.local_addr()?.port().to_string())?;
        Ok(Self(listener))
    }

    pub fn next_wake(&self, has_draft: impl Fn() -> bool) -> io::Result<Knock> {
        loop {
            let (mut stream, _) = self.0.accept()?;
            let mut line = String::new();
            let asked = stream.write_all(if has_draft() { DRAFT } else { FREE }.as_bytes());
            if asked.and_then(|()| BufReader::new(&stream).read_line(&mut line)).is_ok()
                && let Ok(text) = serde_json::from_str(&line)
            {
                return Ok(Knock { stream, text });
            }
        }
    }
}

impl Knock {
    pub fn take(mut self) -> io::Result<String> {
        self.stream.write_all(TAKEN.as_bytes()).map(|()| self.text)
    }
}
