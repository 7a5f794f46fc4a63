"""GitHub Copilot CLI: its offline configuration. Its cases need `copilot`."""

import json


class Copilot:
    def __init__(self, world):
        self.home = world.home / "copilot-home"
        world.env.update(
            COPILOT_HOME=str(self.home),
            # This also turns its telemetry off.
            COPILOT_OFFLINE="true",
            COPILOT_AUTO_UPDATE="false",
            COPILOT_PROVIDER_BASE_URL=world.model.url,
            COPILOT_PROVIDER_API_KEY="dummy",
            COPILOT_MODEL="scripted",
        )
        self.home.mkdir()
        trust = {"trustedFolders": [str(world.project)]}
        (self.home / "config.json").write_text(json.dumps(trust))
