"""What a person does and sees in the vendor's web application."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from controller.sandbox.kore.agent_files import write_agent
from controller.sandbox.kore.project import Project


class Console:
    def __init__(self, project: Project) -> None:
        self._project = project

    def put_tool(self, name: str, text: str) -> None:
        """The text is not checked, so that a test can plant a file that no import would accept."""
        with self._current() as project:
            project.put_tool(name, text)

    def tool_text(self, name: str) -> str:
        with self._current() as project:
            return project.tools[name].text

    def tool_names(self) -> list[str]:
        with self._current() as project:
            return sorted(project.tools)

    def delete_tool(self, name: str) -> None:
        with self._current() as project:
            project.delete_tool(name)

    def put_agent(self, name: str, signatures: Iterable[str] = (), *, text: str | None = None) -> None:
        with self._current() as project:
            project.put_agent(name, write_agent(name, signatures) if text is None else text)

    def agent_text(self, name: str) -> str:
        with self._current() as project:
            return project.agents[name]

    def agent_names(self) -> list[str]:
        with self._current() as project:
            return sorted(project.agents)

    @contextmanager
    def _current(self) -> Iterator[Project]:
        with self._project.lock:
            self._project.finish_due_operations()
            yield self._project
