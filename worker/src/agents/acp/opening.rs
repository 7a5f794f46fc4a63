//! Opening a new session, or loading an old one, with Courier's MCP server and the wanted mode and model.

use agent_client_protocol::Agent;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    InitializeRequest, LoadSessionRequest, McpServer, McpServerStdio, NewSessionRequest,
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigValueId,
    SessionId as AcpId, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use courier_core::agents::id_prefix;
use courier_core::{Error, Result, SessionKey, Setup};

use super::{AcpAgent, broken};
use crate::agents::Drive;

pub struct Opened {
    pub id: AcpId,
    pub key: SessionKey,
    pub model: Option<String>,
}

pub async fn open(link: &ConnectionTo<Agent>, agent: &AcpAgent, drive: &Drive) -> Result<Opened> {
    let greeted = link
        .send_request(InitializeRequest::new(ProtocolVersion::V1))
        .block_task()
        .await
        .map_err(broken)?;
    let folder =
        std::env::current_dir().map_err(|cause| Error::file("read", ".".as_ref(), cause))?;
    let servers = Vec::from_iter((!agent.has_server).then(|| our_server(&drive.setup, agent)));
    let prefix = id_prefix(agent.harness, agent.name.as_deref());
    let (id, options) = match &drive.resume {
        Some(_) if !greeted.agent_capabilities.load_session => {
            return Err(Error::refused("it cannot resume a session"));
        }
        Some(id) => {
            let id = AcpId::new(id.as_str().strip_prefix(&prefix).unwrap_or(id.as_str()));
            let request = LoadSessionRequest::new(id.clone(), folder).mcp_servers(servers);
            (id, link.send_request(request).block_task().await.map_err(broken)?.config_options)
        }
        None => {
            let request = NewSessionRequest::new(folder).mcp_servers(servers);
            let made = link.send_request(request).block_task().await.map_err(broken)?;
            (made.session_id, made.config_options)
        }
    };
    if let Some(mode) = &agent.mode {
        let request = SetSessionModeRequest::new(id.clone(), mode.clone());
        let refused = |cause| {
            Error::refused(format!(
                "it has refused the mode `{mode}` ({cause}); `acp_mode` chooses another"
            ))
        };
        link.send_request(request).block_task().await.map_err(refused)?;
    }
    let model =
        choose_model(link, &id, &options.unwrap_or_default(), drive.model.as_deref()).await?;
    let key = SessionKey::new(agent.harness, format!("{prefix}{id}").parse()?);
    Ok(Opened { id, key, model })
}

fn our_server(setup: &Setup, agent: &AcpAgent) -> McpServer {
    let (mailbox, config) = (setup.mailbox.database().to_string_lossy(), setup.config_path());
    let arguments = [
        "mcp",
        "--harness",
        agent.harness.as_str(),
        "--db",
        &mailbox,
        "--apps",
        &config.to_string_lossy(),
        "--role",
        "both",
        "--no-legacy-names",
        "--compact",
    ];
    McpServer::Stdio(
        McpServerStdio::new("courier", &setup.program).args(arguments.map(String::from).into()),
    )
}

/// Returns the session's model, if that is known.
async fn choose_model(
    link: &ConnectionTo<Agent>,
    session: &AcpId,
    options: &[SessionConfigOption],
    wanted: Option<&str>,
) -> Result<Option<String>> {
    let option =
        options.iter().rfind(|option| option.category == Some(SessionConfigOptionCategory::Model));
    match (option, wanted) {
        (Some(option), Some(model)) => {
            let value = SessionConfigValueId::new(model);
            let request =
                SetSessionConfigOptionRequest::new(session.clone(), option.id.clone(), value);
            let refused =
                |cause| Error::refused(format!("it has refused the model `{model}` ({cause})"));
            link.send_request(request)
                .block_task()
                .await
                .map_err(refused)
                .map(|_| Some(model.into()))
        }
        (None, Some(_)) => Err(Error::refused(
            "it offers no choice of model over ACP, so name the model in its own arguments",
        )),
        (Some(SessionConfigOption { kind: SessionConfigKind::Select(choice), .. }), None) => {
            Ok(Some(choice.current_value.to_string()))
        }
        _ => Ok(None),
    }
}
