//! Which of an app's debugging targets are its chat windows. A title plays no part.

use courier_core::config::App;
use courier_core::{Harness, Result, desktop, platform};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use ureq::http::Uri;
use wildmatch::WildMatch;

const ZCODE_PAGE: &str = "resources/app.asar/out/renderer/index.html";

/// The path of each chat window's socket. With `server_port`, only that server's web UI counts.
pub fn sockets(app: &App, server_port: Option<u16>) -> Result<Vec<String>> {
    let targets = desktop::get(app, "/json/list")?;
    let is_wanted = |target: &&Value| {
        let url = target["url"].as_str().unwrap_or_default();
        target["type"] == "page"
            && is_chat_window(app, url)
            && server_port.is_none_or(|port| on_loopback(url, "http", port).is_some())
    };
    let wanted = targets.as_array().into_iter().flatten().filter(is_wanted);
    Ok(wanted
        .filter_map(|target| socket_path(target["webSocketDebuggerUrl"].as_str()?, app.port))
        .collect())
}

fn is_chat_window(app: &App, url: &str) -> bool {
    let bare = url.split(['?', '#']).next().unwrap_or_default();
    match (&app.page_url, app.harness) {
        (Some(pattern), _) => [url, bare].iter().any(|url| WildMatch::new(pattern).matches(url)),
        (None, Harness::Zcode) => {
            is_zcode_page(&platform::canonical(&app.executable).to_string_lossy(), bare)
        }
        (None, _) => {
            bare.strip_prefix("app://renderer/").is_some_and(|path| path != "browser-overlay.html")
        }
    }
}

fn is_zcode_page(executable: &str, url: &str) -> bool {
    let plain = |path: &str| path.replace('\\', "/").trim_start_matches('/').to_lowercase();
    let executable = plain(executable);
    let folder = executable.rsplit_once('/').map_or("", |(folder, _)| folder);
    // On macOS the page lies in `Contents/Resources`, and the executable in `Contents/MacOS`.
    let folder = folder
        .strip_suffix("/macos")
        .filter(|above| above.ends_with("/contents"))
        .unwrap_or(folder);
    url.strip_prefix("file://").is_some_and(|path| {
        plain(&percent_decode_str(path).decode_utf8_lossy()) == format!("{folder}/{ZCODE_PAGE}")
    })
}

fn socket_path(url: &str, port: u16) -> Option<String> {
    let path = on_loopback(url, "ws", port)?.path().to_owned();
    path.starts_with("/devtools/page/").then_some(path)
}

fn on_loopback(url: &str, scheme: &str, port: u16) -> Option<Uri> {
    url.parse().ok().filter(|uri: &Uri| {
        (uri.scheme_str(), uri.port_u16()) == (Some(scheme), Some(port))
            && matches!(uri.host(), Some("127.0.0.1" | "localhost"))
    })
}

#[cfg(test)]
mod tests {
    use courier_core::config::Apps;

    use super::*;

    #[test]
    fn kimis_window_is_its_renderer_without_the_overlay() {
        let kimi = Apps::default().kimi;
        assert!(is_chat_window(&kimi, "app://renderer/sessions/session_1?desktop=1"));
        assert!(!is_chat_window(&kimi, "app://renderer/browser-overlay.html?tab=2"));
        assert!(!is_chat_window(&kimi, "http://127.0.0.1:58627/app://renderer/"));
    }

    #[test]
    fn zcodes_window_is_the_page_beside_its_executable() {
        let executable = r"C:\Users\张 三\ZCode\ZCode.exe";
        let page = |folder| format!("file:///c:/users/%E5%BC%A0%20%E4%B8%89/{folder}/{ZCODE_PAGE}");
        assert!(is_zcode_page(executable, &page("zcode")));
        assert!(!is_zcode_page(executable, &page("other")));
        let in_bundle =
            "file:///Applications/ZCode.app/Contents/Resources/app.asar/out/renderer/index.html";
        assert!(is_zcode_page("/Applications/ZCode.app/Contents/MacOS/ZCode", in_bundle));
    }

    #[test]
    fn a_socket_must_be_a_page_on_the_verified_port() {
        let path = socket_path("ws://localhost:2000/devtools/page/A", 2000);
        assert_eq!(path.as_deref(), Some("/devtools/page/A"));
        for url in [
            "ws://127.0.0.1:2001/devtools/page/A",
            "ws://example.invalid:2000/devtools/page/A",
            "ws://127.0.0.1:2000/devtools/browser/A",
        ] {
            assert_eq!(socket_path(url, 2000), None, "{url}");
        }
    }
}
