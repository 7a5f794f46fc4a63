//! `web_search`, through the SearXNG instance that the user has named.

use std::time::Duration;

use courier_core::{Error, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Tool, data};
use crate::ops::arguments::Between;
use crate::runtime::blocking;
use crate::runtime::web;
use crate::workspace::Scope;

const PATIENCE: Duration = Duration::from_secs(20);
const FIELD_CHARS: usize = 1_000;

/// Search the web, if the user has configured a search engine.
#[derive(Deserialize, JsonSchema)]
pub struct WebSearch {
    query: String,
    /// Most results
    #[serde(default)]
    limit: Between<1, 30, 8>,
}

impl Tool for WebSearch {
    const IS_SLOW: bool = true;

    async fn run(self, scope: &Scope) -> Result<Value> {
        search(scope, self.query, self.limit.0 as usize).await
    }
}

async fn search(scope: &Scope, query: String, most: usize) -> Result<Value> {
    let endpoint = scope.config()?.workspace.searxng_url.clone().ok_or_else(|| {
        Error::refused("no search engine is configured. The user can name a SearXNG instance in [workspace] searxng_url.")
    })?;
    if query.trim().is_empty() {
        return Err(Error::invalid("the query is empty. Give it some words."));
    }
    // The address may hold a password, so an error names the setting instead.
    let found = blocking(move || ask(&endpoint, &query)).await?.map_err(|cause| {
        Error::other(format!(
            "the search failed: {cause}. The user can check [workspace] searxng_url."
        ))
    })?;
    let brief = |result: &Value| {
        let field = |name: &str| {
            text::cut(result[name].as_str().unwrap_or_default(), FIELD_CHARS).to_owned()
        };
        json!({"title": field("title"), "url": field("url"), "snippet": field("content")})
    };
    Ok(data(json!({"results": found.iter().take(most).map(brief).collect::<Vec<_>>()})))
}

fn ask(endpoint: &str, query: &str) -> Result<Vec<Value>, String> {
    let base = endpoint
        .split('?')
        .next()
        .unwrap_or(endpoint)
        .trim_end_matches('/')
        .trim_end_matches("/search");
    let request = web::agent(PATIENCE)
        .get(format!("{base}/search"))
        .query("q", query)
        .query("format", "json");
    let mut response = request.call().map_err(|cause| cause.to_string())?;
    match response.status().as_u16() {
        200 => {}
        403 => {
            return Err(
                "SearXNG answered 403, as it does until `json` is among its search.formats".into(),
            );
        }
        status => return Err(format!("the server answered HTTP {status}")),
    }
    let body = response.body_mut().read_to_vec().map_err(|cause| cause.to_string())?;
    let results = serde_json::from_slice::<Value>(&body)
        .ok()
        .and_then(|answer| answer["results"].as_array().cloned());
    results.ok_or_else(|| "the answer is not SearXNG's JSON".into())
}
