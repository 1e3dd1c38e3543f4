"""Renders an api_call's request, and sends it if asked to."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from controller.model.credentials import credentials_in, replace_credentials
from controller.model.desired import Tool
from controller.model.errors import ToolsyncError
from controller.model.public import MASK
from controller.model.trials import Request, Trial
from controller.runner.inputs import parameters_of
from controller.runner.masking import masked_request, request_credentials
from controller.runner.rendering import Renderer, check_headers
from controller.runner.responses import with_response
from controller.runner.signing import SecretValue, auth_values, signed
from controller.runner.values import parsed_if_json


@dataclass(frozen=True)
class Sender:
    exchange: Callable[[Request, float], tuple[int, bytes]]  # given the seconds allowed; gives status and content
    secret_value: SecretValue


@dataclass(frozen=True)
class ApiCall:
    tool: Tool
    secret_names: Collection[str]
    credentials: list[str]  # gains each one that is met, for the caller to scrub

    def run(self, trial: Trial, arguments: Mapping[str, Any], case: Mapping[str, Any], sender: Sender | None) -> Trial:
        definition = self.tool.definition
        absent = dict.fromkeys(parameter["name"] for parameter in parameters_of(self.tool))
        renderer = Renderer({**absent, **case.get("variables", {}), **arguments})
        request = renderer.request(definition)
        template = replace_credentials((), definition, lambda _: MASK, self.secret_names)
        shown = masked_request(signed(renderer.request(template), self._auth, MASK))
        self.credentials.extend(request_credentials(request, shown))
        trial = replace(trial, request=shown)
        unfilled = tuple(
            f"{{{{{name}}}}} has no value; give it under a case's 'variables'" for name in renderer.unfilled
        )
        if sender is None:
            trial = replace(trial, warnings=unfilled)
            return with_response(trial, definition, parsed_if_json(case["response"])) if "response" in case else trial
        if unfilled:
            return replace(trial, error=f"nothing was sent: {'; '.join(unfilled)}")
        try:
            return self._sent(trial, request, sender)
        except ToolsyncError as error:
            return replace(trial, error=str(error))

    @property
    def _auth(self) -> Mapping[str, str]:
        return self.tool.definition.get("auth") or {"type": "none"}

    def _sent(self, trial: Trial, request: Request, sender: Sender) -> Trial:
        if values := auth_values(self._auth, sender.secret_value, self.secret_names):
            self.credentials.extend(values)
            request = signed(request, self._auth, values[0])
            check_headers(request.headers)
        status, content = sender.exchange(request, self.tool.definition["timeout"] / 1000)
        response = parsed_if_json(content.decode("utf-8-sig", errors="replace"))
        # A live answer may also hold credentials that were not in the request.
        self.credentials.extend(credentials_in(("requestBody",), response))
        trial = replace(trial, status=status, output=response)
        if not 200 <= status < 300:
            remark = "; redirects are not followed" if 300 <= status < 400 else ""
            return replace(trial, error=f"the server answered HTTP {status}{remark}")
        return with_response(trial, self.tool.definition, response)
