"""The registry of platforms: the only place that lists them. Each is imported when something first names it."""

import sys
from functools import cache, lru_cache
from pkgutil import resolve_name

from controller.model.environment import Environment
from controller.model.errors import SetupError
from controller.platforms.base import Platform

DEFAULT_PLATFORM = "atoms"
# Another package adds a platform with an entry point in this group, which names its `Platform` class.
ENTRY_POINT_GROUP = "toolsync.platforms"
_BUILT_IN = {
    "atoms": "controller.platforms.atoms:Atoms",
    "kore": "controller.platforms.kore:Kore",
    "elevenlabs": "controller.platforms.elevenlabs:ElevenLabs",
}


class UnknownPlatform(SetupError):
    """No platform of this name is built in or installed."""


def platform_names() -> list[str]:
    return list(dict.fromkeys([*_BUILT_IN, *_installed(tuple(sys.path))]))


def every_platform() -> list[Platform]:
    return list(map(platform_named, platform_names()))


@lru_cache
def is_platform(name: str) -> bool:
    return name in _BUILT_IN or name in _installed(tuple(sys.path))


@cache
def platform_named(name: str) -> Platform:
    path = _BUILT_IN.get(name) or _installed(tuple(sys.path)).get(name)
    if path is None:
        raise UnknownPlatform(f"there is no platform '{name}'; choose from {', '.join(platform_names())}")
    try:
        platform = resolve_name(path)()
    except Exception as error:
        raise SetupError(f"the platform '{name}' cannot be loaded from {path} ({type(error).__name__})") from error
    if not isinstance(platform, Platform) or platform.name != name:
        raise SetupError(f"{path} is not a Platform with the name '{name}'; upgrade the package that provides it")
    return platform


def platform_of(environment: Environment) -> Platform:
    """Return an environment's platform with all that it declares, and not only what a plan needs."""
    assert isinstance(environment.platform, Platform)
    return environment.platform


@cache
def _installed(search_path: tuple[str, ...]) -> dict[str, str]:
    """Return the platforms that packages offer. The search is made once for each value of `sys.path`."""
    # Imported here because the search is slow, and a run on a built-in platform never needs it.
    from importlib.metadata import entry_points

    return {each.name: each.value for each in entry_points(group=ENTRY_POINT_GROUP)}
