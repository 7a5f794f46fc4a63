"""The offline configuration of agents that Courier reaches only by ACP or MCP."""

import json

from ..world import World


def goose(world: World) -> None:
    world.env.update(
        GOOSE_PROVIDER="openai",
        GOOSE_MODEL="scripted",
        OPENAI_HOST=world.model.origin,
        OPENAI_API_KEY="dummy",
        GOOSE_DISABLE_KEYRING="1",
        GOOSE_TELEMETRY_ENABLED="false",
    )


def cline(world: World) -> None:
    world.env.update(
        CLINE_TELEMETRY_DISABLED="1",
        CLINE_NO_AUTO_UPDATE="1",
        CLINE_PROVIDER="openai-compatible",
        CLINE_API_KEY="dummy",
        CLINE_MODEL="scripted",
    )
    account = ["--provider", "openai-compatible", "--apikey", "dummy"]
    world.run(
        "cline", "auth", *account, "--modelid", "scripted", "--baseurl", world.model.url
    )


def crush(world: World) -> None:
    world.env.update(CRUSH_DISABLE_METRICS="1", CRUSH_DISABLE_PROVIDER_AUTO_UPDATE="1")
    model = {
        "id": "scripted",
        "name": "scripted",
        "context_window": 200_000,
        "default_max_tokens": 1_000,
    }
    provider = {
        "type": "openai-compat",
        "base_url": world.model.url,
        "api_key": "dummy",
        "models": [model],
    }
    choice = {"provider": "scripted", "model": "scripted"}
    settings = {
        "providers": {"scripted": provider},
        "models": {"large": choice, "small": choice},
        "options": {"disable_default_providers": True},
    }
    (world.home / ".config/crush").mkdir(parents=True)
    (world.home / ".config/crush/crush.json").write_text(json.dumps(settings))


def continue_cli(world: World) -> None:
    world.env.update(CONTINUE_CLI_ENABLE_TELEMETRY="0", CONTINUE_METRICS_ENABLED="0")
    (world.home / ".continue").mkdir()
    (world.home / ".continue/config.yaml").write_text(
        "name: mine\nversion: 1.0.0\nschema: v1\n# The scripted model\nmodels:\n"
        "  - name: scripted\n    provider: openai\n    model: scripted\n"
        f"    apiBase: {world.model.url}\n    apiKey: dummy\n"
    )
