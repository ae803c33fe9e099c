from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    signals: tuple[str, ...] = ()  # of `traces` and `logs`, those that are sent
    with_content: tuple[str, ...] = ()  # those that may hold what agents, tools and people wrote
    seconds_between: float = 5
    faults: tuple[str, ...] = ()  # why a signal that has an endpoint is not sent
