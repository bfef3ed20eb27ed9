import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from yarl import URL

from connectors.contract import (
    Accepted,
    Action,
    Call,
    ConfigError,
    Connector,
    Deadline,
    Done,
    Failed,
    Finding,
    InDoubt,
    Json,
    NotSent,
    Outcome,
    Refused,
    Target,
)
from connectors.http.answers import Answer, on_same_host
from connectors.http.client import Client
from connectors.http.encoding import build
from connectors.http.endpoint import Endpoint
from connectors.http.paging import MOST_PAGES
from connectors.http.schema import CONFIG
from connectors.http.status_mapping import StatusMapping
from connectors.http.transport import Request
from connectors.http.values import Unsendable, unread_files
from connectors.network import CHECK_SECONDS, public_url
from connectors.placeholders import Values, names_in
from connectors.redaction import without_secrets

log = logging.getLogger(__name__)

PAGE_ALLOWANCE = 8  # times the limit on an answer: of a lookup's page, only one entry is kept


class HttpConnector(Connector):
    config_schema = CONFIG

    def __init__(self, config: Mapping[str, Json]) -> None:
        super().__init__(config)
        self.base_url = public_url(config, "base_url").rstrip("/")
        if names_in(config.get("check")):
            raise ConfigError("a check has no command, and so no placeholders", "check")
        self.client = Client(config)
        self.mapping = StatusMapping(config)
        self.endpoints = {
            name: Endpoint(name, spec, self.base_url, self.mapping) for name, spec in config["actions"].items()
        }

    def actions(self) -> Mapping[str, Action]:
        destination = [self.base_url, without_secrets(self.client.headers), without_secrets(self.client.query)]
        return {name: endpoint.declare(destination) for name, endpoint in self.endpoints.items()}

    def render(self, call: Call) -> bytes:
        endpoint = self.endpoints[call.action]
        try:
            call = replace(call, files=unread_files(call, endpoint.files)) if endpoint.files else call
            return bytes(endpoint.request("request", call))
        except Unsendable:
            return b""  # `send` refuses it, and says why

    async def send(self, call: Call) -> Outcome:
        endpoint = self.endpoints[call.action]
        try:
            if endpoint.pages:
                read = partial(self.read, mapping=endpoint.mapping)
                return await endpoint.pages.gather(call, partial(endpoint.request, "request"), read)
            if call.files:  # which may be large
                request = await call.deadline.aside(endpoint.request, "request", call)
            else:
                request = endpoint.request("request", call)
        except Unsendable as error:
            return Refused(str(error))
        answer = await self.client.ask(request, call.deadline, call.answer_limit)
        if isinstance(answer, Answer):
            outcome = await answer.examined(call.deadline, endpoint.outcome, request, call)
            if isinstance(outcome, Accepted):
                return replace(outcome, job=self.client.without_credentials(outcome.job))
            return outcome
        return NotSent(answer.reason) if endpoint.reads and isinstance(answer, InDoubt) else answer

    async def inspect(self, call: Call) -> Target | Refused | NotSent:
        endpoint = self.endpoints[call.action]
        try:
            answer = await self.read(endpoint.request("inspect", call), call, endpoint.inspect_mapping)
        except Unsendable as error:
            return Refused(str(error))
        return await answer.examined(call.deadline, endpoint.target, call) if isinstance(answer, Answer) else answer

    def inspected_record(self, call: Call) -> str | None:
        return self.endpoints[call.action].inspected_record(call)

    async def look_up(self, call: Call) -> Finding:
        endpoint = self.endpoints[call.action]
        if not (lookup := endpoint.lookup):
            return None
        request, failure = endpoint.request("lookup", call), None
        for _ in range(MOST_PAGES):
            answer = await self.read(request, replace(call, answer_limit=call.answer_limit * PAGE_ALLOWANCE))
            if isinstance(answer, Answer) and answer.too_long:
                log.warning("A page of the lookup for command %s is too long to search.", call.operation_id)
            if not (isinstance(answer, Answer) and answer.is_json):
                return answer if isinstance(answer, NotSent) and answer.retry_after else None
            for found in await answer.examined(call.deadline, endpoint.findings, lookup, call):
                if not isinstance(found, Failed):
                    return found
                failure = found  # proof only if no other entry is this operation's
            url = lookup.next_page(answer, request.url)
            if not url or url == request.url:
                return failure
            request = replace(request, url=url)
        return None

    async def poll(self, call: Call) -> Finding | Accepted:
        endpoint = self.endpoints[call.action]
        if not (endpoint.job and (address := on_same_host(call.job, self.base_url))):
            return None
        answer = await self.client.ask(Request("GET", address, {}, None), call.deadline, call.answer_limit)
        asked = f"The job is at {URL(address).path}."
        if not isinstance(answer, Answer):
            return NotSent(f"{asked} {answer.reason}")
        said = f"{asked} {answer.quotation}"
        running = Accepted(address, answer.retry_after, said) if answer.ok else NotSent(said, answer.retry_after)
        return await answer.examined(call.deadline, endpoint.polled, endpoint.job, call) or running

    async def follow_up(self, call: Call) -> Finding:
        endpoint = self.endpoints[call.action]
        if not endpoint.follow_up:
            return None
        try:
            answer = await self.client.ask(endpoint.request("follow_up", call), call.deadline, call.answer_limit)
        except Unsendable:
            return None
        if not isinstance(answer, Answer):
            return NotSent(answer.reason)
        if ending := await answer.examined(call.deadline, endpoint.follow_up.ending):
            return Done() if ending == "done" else Failed(answer.quotation)
        return None if answer.ok else NotSent(answer.quotation, answer.retry_after)

    async def read(
        self, request: Request, call: Call, mapping: StatusMapping | None = None
    ) -> Answer | Refused | NotSent:
        answer = await self.client.ask(request, call.deadline, call.answer_limit)
        if isinstance(answer, Answer):
            return await answer.examined(call.deadline, (mapping or self.mapping).read_failure) or answer
        return NotSent(answer.reason) if isinstance(answer, InDoubt) else answer

    async def check(self) -> str:
        call = Call(
            action="", operation_id="", resource="", arguments={}, deadline=Deadline(time.monotonic() + CHECK_SECONDS)
        )
        spec = self.config.get("check")
        request = build(spec or {"path": "/"}, self.base_url, Values(call))
        answer = await self.client.ask(request, call.deadline, call.answer_limit)
        if not isinstance(answer, Answer):
            raise ConnectionError(answer.reason)
        if (spec or answer.status == 401 or answer.status >= 500) and (failure := self.mapping.read_failure(answer)):
            raise ConnectionError(failure.reason)
        tested = f"{request.method} {URL(request.url).path} answered {answer.status}"
        return tested if spec else f"{tested}; add check.path to be sure of the credentials"

    async def close(self) -> None:
        await self.client.transport.close()
