"""Uses all that programs rely on, and gives a line for each name and value that it met."""

import asyncio
import json
import re
import shlex
import tomllib
from collections import defaultdict

from prometheus_client.parser import text_string_to_metric_families

from tests.release.answers import json_lines
from tests.release.history import LAB_ROUTES, SETTINGS, TEMPLATE, TOOLS, WEATHER, chat, city, waiting_approval
from tests.release.product import EVERYTHING, installed
from tests.support.messages import request_body, user
from tests.support.script import PATIENCE, Gate, Reply, raw_json

PAGES = ("thoughts", "monitor", "trends", "tools", "approvals", "compare", "settings", "lab")
# Names in braces are the ids of stored turns and jobs.
READS = f"""
    / {" ".join(f"/{page} /{page}/" for page in PAGES)} /lab/claims/ /lab/reflect/ /lab/inject/ /report /healthz
    /api/turns?{EVERYTHING}&limit=1000 /api/turns?q=bridge&order=worth /api/turns?limit=1&cursor={{cursor}}
    /api/turns?limit=0 /api/turns/{{chat}} /api/turns/{{loop}} /api/turns/{{vote}} /api/turns/missing
    /api/turns/{{chat}}?tokens=false&context=false /api/turns/{{second}}/request /api/turns/{{loop}}/request?round=1
    /api/export?{EVERYTHING}&format=jsonl /api/export?format=sft /api/facets /api/numbers
    /api/stats?by=model /api/stats?by=agent /api/stats?by=prompt /api/stats?by=day
    /api/trends?by=model /api/trends?by=prompt /api/compare?a={{chat}}&b={{vote}} /api/changes /api/changes?after=0
    /api/settings /api/doctor /api/tools /api/tools?agent=helper /api/models
    /api/jobs /api/jobs?kind=claims,reflect&turn={{chat}}&limit=5 /api/jobs/{{claims}} /api/jobs/{{reflection}}
    /api/scope/{{chat}} /api/scope/{{chat}}?download=true /api/scope/{{vote}}/tree /api/scope/diff?a={{chat}}&b={{vote}}
    /api/reflect/templates /api/reflect/loops/{{reflection}} /lab/reflect/report/{{reflection}}?format=html
    /api/inject/batteries/{{battery}} /api/inject/tally /lab/inject/report/{{battery}}?format=html
    /thoughts/turn/{{vote}} /thoughts/turn/{{chat}}/markdown
""".split()
FILTERED = ("/api/turns", "/api/export", "/api/facets", "/api/numbers", "/api/stats", "/api/trends", "/report")
_RUN = {"schema_version": "2.0", "run_id": "run", "tokens": [{"text": "Red"}]}
_RUN["meta"] = {"prompt": "A colour:", "timestamp": "2025-03-01T10:00:00Z"}
_LOOP = {"question": "Why?", "timestamp": "2025-03-01T10:00:00Z", "iterations": [{"response": "Because."}]}
WRITES = (
    ("PATCH", "/api/turns/{second}", {"starred": True, "read": True, "note": "Fine.", "rating": "good"}),
    ("PATCH", "/api/turns/{tainted}", {"receipt": "rejected"}),
    ("PATCH", "/api/turns/{hedged}/flags/0", {"dismissed": False}),
    ("PATCH", "/api/settings", {"key": "thoughts.top_tokens", "value": 4}),
    ("PATCH", "/api/tools", {"agent": "helper", "tool": "send_email", "enabled": False}),
    ("POST", "/api/doctor", None),
    ("PUT", "/api/scope/{chat}/bookmarks", {"bookmarks": [{"index": 2, "label": "here"}]}),
    ("POST", "/api/scope/path", {"a": "last"}),
    ("POST", "/api/scope/import", _RUN),
    ("PUT", "/api/reflect/templates/other", TEMPLATE),
    ("DELETE", "/api/reflect/templates/other", None),
    ("POST", "/api/reflect/import", {"thinking_loops": [_LOOP]}),
    ("POST", "/api/jobs/{stopped}/resume", None),
    ("POST", "/api/jobs/{stopped}/cancel", None),
    ("DELETE", "/api/jobs/{claims}", None),
    ("POST", "/api/jobs", {"kind": "generate", "params": {"prompt": "Name a lake."}}),
    ("DELETE", "/api/turns/{loop}", None),
    ("DELETE", "/api/conversations/kitchen", None),
    ("POST", "/api/clear", None),
)
COMMANDS = """
    log --kind all --origin all --limit 100; log bridge; show {chat}; show {loop}; show {vote}; stats; audit; tools
    thoughts read; thoughts new; thoughts reflect; thoughts handoff; repair {claim}; jobs; doctor
    export --kind all --origin all; export --format sft; import out.jsonl; backup copy.db
    scope {chat}; diff {chat} {vote}; reflect --show {reflection}; reflect --list-templates; reflect --list-models
    inject report --job {battery}; inject blind tally
    compare Capital? --model tiny --model tiny; tooltest --agent helper --repeats 1; tooltest --turn {claim} --repeats 1
    generate Capital?; branch {chat} --at 1 --pick 1; claims {chat} --samples 1; live Capital?
    retract Capital? --samples 1; reflect Capital? --iterations 2
    eval agreement pairs.jsonl; eval agreement pairs.jsonl --rows; eval grounding replies.jsonl
    eval grounding replies.jsonl --rows; eval confidence questions.jsonl; eval assist questions.jsonl
    eval claims questions.jsonl --samples 1; review
"""
_GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Hello?"}]}]}
_CHAT_ROUTES = ("/v1/chat/completions", "/chat/completions", "/api/v0/chat/completions")
RECORDED = {
    **dict.fromkeys((*_CHAT_ROUTES, "/v1beta/openai/chat/completions", "/api/chat"), request_body("chat", "Hello?")),
    **dict.fromkeys(("/v1/completions", "/api/v0/completions", "/api/generate"), request_body("completions", "Hello?")),
    **dict.fromkeys(("/completion", "/completions"), request_body("native", "Hello?")),
    **dict.fromkeys(("/v1/responses", "/responses"), request_body("responses", "Hello?")),
    "/v1/messages": request_body("messages", "Hello?"),
    "/v1beta/models/tiny:generateContent": _GEMINI,
    "/v1beta/models/tiny:streamGenerateContent": _GEMINI,
    "/v1beta/models/tiny:streamGenerateContent?alt=sse": _GEMINI,
}
_NAMING = ("X-Thinktap-Conversation", "X-Conversation-Id", "X-Session-Id", "Session-Id", "X-Claude-Code-Session-Id")
HEADERS = (
    *((name, "talk", "conversation") for name in (*_NAMING, "X-OpenWebUI-Chat-Id")),
    *(("X-Thinktap-Kind", kind, "kind") for kind in ("chat", "agent", "structured", "background", "title_generation")),
    ("X-Thinktap-Agent", "named", "agent"),
    ("User-Agent", "aider/1.0", "agent"),
    ("X-Thinktap-Label", "voice", "label"),
    ("X-Thinktap-Meta", '{"mood": "calm"}', "meta"),
)
_PLUMBING = {"date", "server", "content-length", "transfer-encoding", "etag", "last-modified", "accept-ranges"}
_TYPES = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def fields(value, place=""):
    """The path of each field, and its type unless it is null."""
    if value is not None:
        yield f"{place or '.'}: {_TYPES[type(value)]}"
    if isinstance(value, dict):
        for name, each in value.items():
            yield from [f"{place}.{name}", *fields(each, f"{place}.{name}")]
    elif isinstance(value, list):
        for each in value:
            yield from fields(each, f"{place}[]")


def _values(text):
    """One JSON value, or one a line."""
    try:
        return [json.loads(text)]
    except ValueError:
        return json_lines(text)


class Tour:
    """`seen` has the lines by subject, and then by what was done."""

    def __init__(self, product, ids):
        self.product, self.ids = product, dict(ids)
        self.seen = defaultdict(lambda: defaultdict(set))

    def note(self, name, response, subject="side port"):
        lines = self.seen[subject][name]
        kind = response.headers.get("Content-Type", "").partition(";")[0]
        lines |= {f"status {response.status_code}", *(f"header {each}" for each in response.headers.keys() - _PLUMBING)}
        if response.is_redirect:
            lines.add(f"leads to {response.headers['Location']}")
        else:
            lines.add(f"type {kind}")
        if "json" in kind:
            lines.update(line for value in _values(response.text) for line in fields(value))

    async def reads(self):
        self.ids["cursor"] = (await self.product.read("/api/turns?limit=1")).get("next")
        for target in READS:
            self.note(f"GET {target}", await self.product.call("GET", target.format(**self.ids)))

    async def filters(self, queries):
        for route in FILTERED:
            # No turn has this label, which keeps the answers short.
            for query in queries:
                response = await self.product.call("GET", f"{route}?{query}&label=none")
                self.seen["filters"][route] |= {query} if response.is_success else set()

    async def writes(self):
        for method, target, body in WRITES:
            self.note(f"{method} {target}", await self.product.call(method, target.format(**self.ids), body))

    async def commands(self):
        product = self.product
        for name, lines in _by_command(await product.usage()).items():
            self.seen["commands"][name] = lines
        pair = {"id": 1, "question": "Capital?", "a": "Canberra", "b": "Canberra", "same": True}
        product.write_lines("pairs.jsonl", pair, pair | {"id": 2, "b": "Sydney", "same": False})
        reply = {"id": 1, "prompt": "Price?", "source": "A lamp.", "reply": "It costs $499."}
        product.write_lines("replies.jsonl", reply | {"spans": [{"start": 9, "end": 13}]})
        questions = ({"question": f"Capital {n}?", "answers": [name]} for n, name in enumerate(("Canberra", "Perth")))
        product.write_lines("questions.jsonl", *questions)
        await product.attempt("export", "--output", "out.jsonl")
        for command in filter(None, map(str.strip, re.split("[;\n]", COMMANDS))):
            finished = await product.attempt(*shlex.split(command.format(**self.ids)), "--json")
            lines = {line for value in _values(finished.out) for line in fields(value)}
            self.seen["--json"][command] = lines or {f"printed nothing: {finished.err}"}

    async def settings(self, lines, variables):
        """Each line of TOML is the whole file for once, and each variable the only one."""
        path, unset = self.product.folder / "one.toml", dict.fromkeys(self.product.addresses)

        async def in_force(key, env):
            finished = await self.product.attempt("config", "get", key, "--json", "--config", path, env=unset | env)
            return json.loads(finished.out) if finished.code == 0 else None

        for line in lines:
            path.write_text(line, encoding="utf-8")
            key, _, text = line.partition(" = ")
            # `config get` reads no table with a name of the user's choosing, so those only have to be accepted.
            if key.startswith(("mcp.", "upstreams.")):
                is_taken = await in_force("thoughts.enabled", {})
            else:
                is_taken = _holds(await in_force(key, {}), tomllib.loads(f"value = {text}")["value"])
            self.seen["settings"]["file"] |= {line} if is_taken else set()
        path.write_text("")
        for line in variables:
            name, text, key = re.fullmatch(r"(\w+)=(.*) sets (\S+)", line).groups()
            value = await in_force(key, {name: text})
            is_taken = value == text or (not isinstance(value, str) and _holds(value, _toml_or_text(text)))
            self.seen["settings"]["environment"] |= {line} if is_taken else set()

    async def locations(self):
        product, lines = self.product, self.seen["settings"]["locations"]
        for variable, written in (("THINKTAP_CONFIG", "a"), ("XDG_CONFIG_HOME", "b/thinktap/config.toml")):
            await product.attempt(
                "config", "set", "thoughts.recall", 1, env={variable: str(product.folder / written[0])}
            )
            lines |= {variable} if (product.folder / written).exists() else set()
        for variable, written in (("THINKTAP_DATA_DIR", "c/thinktap.db"), ("XDG_DATA_HOME", "d/thinktap/thinktap.db")):
            await product.attempt("import", "out.jsonl", env={variable: str(product.folder / written[0])})
            lines |= {variable} if (product.folder / written).exists() else set()

    async def proxy_port(self):
        product, seen = self.product, self.seen["proxy port"]
        for route, body in RECORDED.items():
            response = await product.http.post(product.proxy_url + route, json=body)
            if turn_id := response.headers.get("X-Thinktap-Turn"):
                seen[f"POST {route}"].add(f"records {(await product.turn(turn_id))['user_text']}")
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "HEAD"):
            product.upstream.pages["/other"] = raw_json({}, 203)
            response = await product.http.request(method, f"{product.proxy_url}/agent/desk/other?a=1")
            seen["any other route"].add(f"{method} gives the server's {response.status_code}")
        for name, value, field in HEADERS:
            turn = await product.ask(request_body("chat", "Hello?"), headers={name: value})
            seen[f"{name}: {value}"].add(f"{field} is {json.dumps(turn.get(field))}")
            seen[f"{name}: {value}"] |= set() if name in product.upstream.asked[-1].headers else {"is not forwarded"}
        url, body = product.proxy_url + _CHAT_ROUTES[0], request_body("chat", "Hello?")
        response = await product.http.post(url, json=body, headers={"X-Thinktap-Record": "off"})
        seen["X-Thinktap-Record: off"].add(f"names a turn: {'X-Thinktap-Turn' in response.headers}")

    async def keys(self):
        product, key = self.product, "a-key-for-this-test"
        await product.run("config", "set", "proxy.api_keys", f'["{key}"]')
        await product.run("config", "set", "viewer.token", key)
        url, origin = f"{product.proxy_url}/v1/models", {"Origin": "http://localhost:3000"}
        self.note("without a key", await product.http.get(url, headers=origin), "proxy port")
        self.note("without a token", await product.call("GET", "/api/changes"))
        self.note("?key=", await product.http.get(f"{url}?key={key}"), "proxy port")
        for name, value in (("Authorization", f"Bearer {key}"), ("X-Api-Key", key), ("X-Goog-Api-Key", key)):
            self.note(name, await product.http.get(url, headers={name: value}), "proxy port")
        self.note(
            "Authorization", await product.call("GET", "/api/changes", headers={"Authorization": f"Bearer {key}"})
        )
        product.config_path.write_text(SETTINGS)

    async def approvals(self):
        product = self.product
        asking = asyncio.create_task(chat(product, "Go?", Reply("Yes."), Reply("No.", "Check."), agent="gated"))
        approval = await waiting_approval(product)
        self.note("GET /api/approvals", await product.call("GET", "/api/approvals"))
        decided = await product.call("POST", f"/api/approvals/{approval['id']}", {"choice": "reject"})
        self.note("POST /api/approvals/{id}", decided.raise_for_status())
        await asking

    async def live(self):
        product, gate = self.product, Gate()
        reply = Reply(["It", " costs", " $499.", gate, " Truly."], "Recall the price.", [WEATHER], {"$499.": 0.1})
        async with product.http.stream("GET", f"{product.viewer_url}/api/live") as response:
            lines = response.aiter_lines()

            async def until(*words):
                async for line in lines:
                    if line.startswith("event: "):
                        name = line.removeprefix("event: ")
                    elif line.startswith("data: "):
                        self.seen["live events"][name].update(fields(json.loads(line.removeprefix("data: "))))
                        if all(word in f"{name} {line}" for word in words):
                            return

            async with asyncio.timeout(PATIENCE):
                await until("hello")
                asking = asyncio.create_task(chat(product, [user("Price?")], reply, tools=TOOLS))
                await until("$499")
                gate.open()
                await asking
                await until("awaiting_tools")
                replies = city("Sydney", 0.1), city("Canberra"), city("Canberra")
                vote = await chat(product, "What is the capital of Australia?", *replies, agent="voter")
                await until(vote["id"], "low_confidence")
                await product.call("DELETE", f"/api/turns/{vote['id']}")
                await until("gone", vote["id"])

    async def metrics(self):
        await chat(self.product, "Will it recur?", Reply("No, never again."))
        response = await self.product.call("GET", "/metrics")
        self.note("GET /metrics", response)
        for family in text_string_to_metric_families(response.text):
            if family.name.startswith("thinktap_"):
                lines = self.seen["metrics"][family.name]
                lines.add(family.type)
                for sample in family.samples:
                    lines.add(sample.name)
                    lines.update(f"{sample.name} {name}={value}" for name, value in sample.labels.items())

    async def mcp(self):
        async def send(route, method, **params):
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            response = await self.product.call("POST", route, body, headers={"Accept": "application/json"})
            return response.json().get("result", {}) if response.is_success else {}

        for route in ("/mcp", "/mcp/", "/mcp?agent=desk", "/agent/desk/mcp", "/agent/desk/mcp/"):
            tools = (await send(route, "tools/list")).get("tools", [])
            self.seen["MCP"][f"POST {route}"].update(tool["name"] for tool in tools)
        for tool in (await send("/mcp", "tools/list")).get("tools", []):
            lines, schema = self.seen["MCP"][tool["name"]], tool["inputSchema"]
            for name, about in schema["properties"].items():
                lines.update(f"{name}: {each['type']}" for each in about.get("anyOf", [about]))
                lines |= set() if name in schema.get("required", ()) else {f"{name} may be left out"}
            arguments = {"query": "bridge"} if "query" in schema["properties"] else {}
            outcome = await send("/mcp", "tools/call", name=tool["name"], arguments=arguments)
            lines |= {"answers"} if outcome.get("content") and not outcome.get("isError") else set()


def _by_command(usage):
    commands = defaultdict(set)
    for line in usage:
        name, rest = re.fullmatch(r"(.*?)((?: [-<].*)?)", line).groups()
        commands[name].add(rest.strip() or "exists")
    return commands


def _holds(value, given):
    """A table may come back with its defaults filled in."""
    if isinstance(given, list) and isinstance(value, list) and len(value) == len(given):
        return all(map(_holds, value, given))
    return given.items() <= value.items() if isinstance(given, dict) and isinstance(value, dict) else value == given


def _toml_or_text(text):
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


async def observe(checkout, folder, release, ids, *, filters, settings, variables):
    """Nothing outside can list the last three, so they are tried one by one."""
    async with installed(checkout, folder / "a", release) as product, installed(checkout, folder / "b") as bare:
        product.keep_tool_loops_waiting()
        product.upstream.pages |= LAB_ROUTES
        tour, beside = Tour(product, ids), Tour(bare, {})
        beside.seen = tour.seen
        async with asyncio.TaskGroup() as group, product.serving():
            group.create_task(beside.settings(settings, variables))
            await tour.reads()
            await tour.filters(filters)
            for step in (tour.mcp, tour.live, tour.approvals, tour.metrics, tour.commands, tour.locations):
                await step()
            for step in (tour.proxy_port, tour.keys, tour.writes):
                await step()
    return tour.seen
