use std::io::{self, Write};

use crate::{Error, MailboxPaths, Result, limits, platform, text};

/// The secret that an HTTP client must show. It is made on first use.
pub fn token(mailbox: &MailboxPaths) -> Result<String> {
    let path = mailbox.token();
    if !path.exists() {
        create_token(mailbox).map_err(|cause| Error::file("create", &path, cause))?;
    }
    let token = text::read_file(&path, limits::SETTINGS_FILE_BYTES);
    match token.map_err(|cause| Error::file("read", &path, cause))?.trim() {
        "" => Err(Error::invalid(format!(
            "{} is empty. Delete it to get a new token.",
            path.display()
        ))),
        token => Ok(token.to_owned()),
    }
}

/// The file appears whole, and the first of two makers wins.
fn create_token(mailbox: &MailboxPaths) -> io::Result<()> {
    platform::create_private_folder(mailbox.folder())?;
    let mut file = tempfile::NamedTempFile::new_in(mailbox.folder())?;
    writeln!(file, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(mailbox.token()) {
        Err(cause) if cause.error.kind() != io::ErrorKind::AlreadyExists => Err(cause.error),
        _ => Ok(()),
    }
}
