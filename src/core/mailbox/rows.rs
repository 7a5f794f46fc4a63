//! Reading and writing a row's columns.

use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::SessionKey;

/// A value kept as JSON text.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0)
            .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?;
        text.to_sql(target)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Reads a row's columns from left to right.
pub(super) struct Columns<'a> {
    row: &'a Row<'a>,
    index: usize,
}

impl<'a> Columns<'a> {
    pub fn of(row: &'a Row<'a>) -> Self {
        Self { row, index: 0 }
    }

    pub fn next<T: FromSql>(&mut self) -> rusqlite::Result<T> {
        self.index += 1;
        self.row.get(self.index - 1)
    }

    pub fn skip(&mut self, count: usize) {
        self.index += count;
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> rusqlite::Result<T> {
        self.next().map(|Json(value)| value)
    }

    pub fn optional_json<T: DeserializeOwned>(&mut self) -> rusqlite::Result<Option<T>> {
        Ok(self.next::<Option<Json<T>>>()?.map(|Json(value)| value))
    }
}

/// The session in a row's first two columns.
pub(super) fn session_key(row: &Row) -> rusqlite::Result<SessionKey> {
    Ok(SessionKey::new(row.get(0)?, row.get(1)?))
}

/// The value in a row's only column.
pub(super) fn first<T: FromSql>(row: &Row) -> rusqlite::Result<T> {
    row.get(0)
}
