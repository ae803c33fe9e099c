"""Read by the settings, so it imports nothing of Django's."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Config:
    bot_token: str = field(repr=False)
    app_token: str = field(repr=False)
    api_url: str
