/// Declares an enum whose variant names are its form in JSON, in SQL and on screen. They are in
/// snake_case, unless it says otherwise: `Name in "kebab-case" { .. }`.
macro_rules! text_enum {
    ($(#[$doc:meta])* $name:ident { $($variants:tt)+ }) => {
        text_enum! { $(#[$doc])* $name in "snake_case" { $($variants)+ } }
    };
    ($(#[$doc:meta])* $name:ident in $case:tt { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[serde(rename_all = $case)]
        #[strum(serialize_all = $case)]
        pub enum $name { $($(#[$variant_doc])* $variant),+ }

        impl $name {
            #[allow(dead_code, reason = "not every enum is listed")]
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                self.into()
            }
        }

        json_schema!($name, {"type": "string", "enum": (Self::ALL)});
        sql_as_text!($name);
    };
}

/// Gives a type its JSON Schema, so that it can be the argument of an MCP tool.
macro_rules! json_schema {
    ($name:ident, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

/// Stores a type that has `as_str` and `FromStr` as TEXT.
macro_rules! sql_as_text {
    ($name:ident) => {
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, target: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(target)
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(
                value: rusqlite::types::ValueRef<'_>,
            ) -> rusqlite::types::FromSqlResult<Self> {
                value.as_str()?.parse().map_err(rusqlite::types::FromSqlError::other)
            }
        }
    };
}
