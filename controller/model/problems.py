"""What is wrong with a user's file, and where."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True, slots=True)
class Location:
    path: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True, order=True, slots=True)
class Problem:
    location: Location
    cause: str
    remedy: str
    warning_code: str = ""  # empty for an error

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}; {self.remedy}"
