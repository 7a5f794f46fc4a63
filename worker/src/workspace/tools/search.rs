//! `web_search`, through the SearXNG instance that the user has named.

use std::time::Duration;

use courier_core::{Error, Result, text};
use serde_json::{Value, json};

use super::{Scope, data};
use crate::doors::mcp::Arguments;
use crate::runtime::blocking;
use crate::runtime::web;

const PATIENCE: Duration = Duration::from_secs(20);
const DEFAULT_RESULTS: f64 = 8.0;
const FIELD_CHARS: usize = 1_000;

pub async fn run(scope: &Scope, arguments: &Arguments) -> Result<Value> {
    let endpoint = scope.worker.settings.current()?.workspace.searxng_url.clone().ok_or_else(|| {
        Error::refused("no search engine is configured. The user can name a SearXNG instance in [workspace] searxng_url.")
    })?;
    let query: String = arguments.required("query")?;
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
    let most = arguments.number("limit").unwrap_or(DEFAULT_RESULTS) as usize;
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
