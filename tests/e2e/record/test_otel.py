"""Turns as a collector receives them: protobuf over a real socket."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from proxy.config.schema import OtelConfig
from proxy.telemetry.otel import export
from tests.support.messages import assistant, result, user
from tests.support.script import Call, Gate, Reply, eventually, raw_json

CLOCK = Call("clock", '{"city": "Oslo"}', "call_a")


@dataclass
class Received:
    span: Span
    attributes: dict
    resource: dict

    def messages(self, direction):
        return json.loads(self.attributes[f"gen_ai.{direction}.messages"])


def plain(value):
    kind = value.WhichOneof("value")
    return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def attributes(holder):
    return {pair.key: plain(pair.value) for pair in holder.attributes}


class Collector:
    def __init__(self):
        self.url = self.gate = self.headers = None
        self.status, self.bytes, self.received = 200, b"", []

    def config(self, more=""):
        return f"otel.endpoint = '{self.url}'\n{more}"

    async def handle(self, request):
        body, self.headers = await request.read(), request.headers
        if self.gate:
            await self.gate.pass_through()
        if self.status == 200:
            self.bytes += body
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans = [span for scope in group.scope_spans for span in scope.spans]
                self.received += [Received(span, attributes(span), attributes(group.resource)) for span in spans]
        return web.Response(status=self.status)

    async def spans(self, turn):
        """The turn's span, then its rounds'."""
        return await eventually(lambda: [it for it in self.received if it.attributes["thinktap.turn.id"] == turn["id"]])


@pytest.fixture
async def start_collector(aiohttp_server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    async def start():
        collector, app = Collector(), web.Application()
        app.router.add_post("/v1/traces", collector.handle)
        collector.url = f"http://127.0.0.1:{(await aiohttp_server(app)).port}"
        return collector

    return start


@pytest.fixture
async def collector(start_collector):
    return await start_collector()


async def counted(tap, outcome, number):
    async def reached():
        return await tap.metric("thinktap_exported_turns_total", outcome=outcome) == number

    await eventually(reached)


async def test_a_tool_loop_is_a_span_with_a_child_for_each_round(collector, tap, upstream, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20sesame")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "host.name=attic")
    tap.configure(collector.config("otel.include_text = true\nthoughts.keep_tool_results = true"))
    upstream.queue(Reply(reasoning="Need a clock.", calls=[CLOCK]), Reply("It is 09:15 there.", reasoning="Read it."))
    await tap.ask("Time?", tools=["clock"])
    history = [user("Time?"), assistant("", CLOCK), result(CLOCK, "09:15")]
    turn = await tap.record(history, tools=["clock"], temperature=0)
    whole, first, second = await collector.spans(turn)

    assert collector.headers["Authorization"] == "Bearer sesame"
    assert (whole.resource["service.name"], whole.resource["host.name"]) == ("thinktap", "attic")
    assert (whole.span.parent_span_id, whole.attributes["thinktap.confidence"]) == (b"", turn["confidence"])
    for child in (first, second):
        assert (child.span.trace_id, child.span.parent_span_id) == (whole.span.trace_id, whole.span.span_id)
        assert (child.span.name, child.span.kind) == (f"chat {turn['model']}", Span.SPAN_KIND_CLIENT)
    assert whole.span.start_time_unix_nano == first.span.start_time_unix_nano < second.span.start_time_unix_nano
    assert second.span.end_time_unix_nano == pytest.approx(whole.span.end_time_unix_nano, abs=1000)
    assert second.attributes["gen_ai.request.temperature"] == 0
    assert first.messages("input") == [{"role": "user", "parts": [{"type": "text", "content": "Time?"}]}]
    call = {"type": "tool_call", "id": "call_a", "name": "clock", "arguments": CLOCK.arguments}
    parts = [{"type": "reasoning", "content": "Need a clock."}, call]
    assert first.messages("output") == [{"role": "assistant", "parts": parts, "finish_reason": "tool_call"}]
    assert second.messages("input")[0]["parts"] == [{"type": "tool_call_response", "id": "call_a", "response": "09:15"}]
    (output,) = whole.messages("output")
    assert [part["type"] for part in output["parts"]] == ["reasoning", "tool_call", "reasoning", "text"]
    assert output["finish_reason"] == "stop"


@pytest.mark.parametrize("stream", [False, True])
async def test_only_a_stream_has_a_time_to_its_first_chunk(collector, tap, stream):
    tap.configure(collector.config(""))
    turn = await tap.record(stream=stream)
    _, round_ = await collector.spans(turn)
    seconds = round_.attributes.get("gen_ai.response.time_to_first_chunk")
    assert (seconds, seconds is not None) == (turn["rounds"][0]["first_token_s"], stream)


@pytest.mark.parametrize("include_text", [False, True])
async def test_text_is_sent_only_when_asked_for(collector, tap, upstream, include_text):
    tap.configure(collector.config(f"otel.include_text = {str(include_text).lower()}"))
    refusal = raw_json({"error": {"message": "cannot parse quince"}}, 500)
    upstream.queue(Reply("The medlar is ripe and", reasoning="Think of damsons.", cut_off=True), refusal)
    cut_off = await tap.record("Any greengages?", stream=False, headers={"X-Thinktap-Label": "orchard"})
    whole, round_ = await collector.spans(cut_off)
    failed, _ = await collector.spans(await tap.record())

    assert (whole.attributes["thinktap.flags"], whole.attributes["thinktap.flagged"]) == (["cut_off"], True)
    assert round_.attributes["gen_ai.response.finish_reasons"] == ["length"]
    assert round_.attributes["gen_ai.usage.output_tokens"] == cut_off["rounds"][0]["usage"]["completion_tokens"]
    assert (failed.span.status.code, failed.attributes["error.type"]) == (Status.STATUS_CODE_ERROR, "upstream_error")
    assert "thinktap.confidence" not in failed.attributes
    for text in ("greengages", "medlar", "damsons", "quince", "orchard", cut_off["flags"][0]["detail"]):
        assert (text.encode() in collector.bytes) == include_text, text


async def test_subrequests_stand_under_their_turn(collector, tap, upstream):
    tap.configure(collector.config("adaptive.enabled = true"))
    upstream.queue(Reply("It is surely Sydney", probs={"Sydney": 0.1}), *[Reply("It is surely Canberra")] * 2)
    turn = await tap.record("What is the capital of Australia?")
    whole, _ = await collector.spans(turn)
    looks = [it.span for it in collector.received if it.attributes.get("thinktap.origin") == "vote"]
    assert [(look.trace_id, look.parent_span_id) for look in looks] == [(whole.span.trace_id, whole.span.span_id)] * 2
    assert whole.attributes["thinktap.assists"] == ["vote:corrected"]


async def test_a_cancelled_turn_has_a_finish_reason(collector, tap, upstream):
    tap.configure(collector.config("otel.include_text = true"))
    upstream.queue(Reply(["Half", Gate()]))
    async with tap.asking() as live:
        await live.sees(b"Half")
    _, round_ = await collector.spans(await tap.only_turn())
    assert round_.messages("output")[0]["finish_reason"] == "cancelled"


async def test_odd_requests_are_sent_too(collector, tap):
    tap.configure(collector.config("otel.include_text = true"))
    body = rb'{"messages": [{"role": "user", "content": "a\ud800"}], "seed": 18446744073709551615, "top_p": "x"}'
    headers = {"Content-Type": "application/json", "X-Thinktap-Agent": b"caf\xe9", "X-Thinktap-Label": b"\xff"}
    response = await tap.http.post(tap.proxy_url + "/v1/chat/completions", content=body, headers=headers)
    _, round_ = await collector.spans(await tap.turn(response))
    assert not {"gen_ai.request.seed", "gen_ai.request.top_p"} & round_.attributes.keys()


async def test_settings_apply_from_the_next_turn(collector, start_collector, tap):
    other = await start_collector()
    await tap.ask()
    tap.configure(collector.config())
    await collector.spans(await tap.record())
    tap.configure("otel.endpoint = ''")
    await tap.ask()
    tap.configure(f"otel.endpoint = '{other.url}/v1/traces'")
    await tap.ask(headers={"X-Thinktap-Record": "off"})
    await other.spans(await tap.record())
    assert (len(collector.received), len(other.received)) == (2, 2)


async def test_an_outage_is_reported_once_and_export_resumes(collector, tap, caplog):
    tap.configure(collector.config())
    collector.status = 401
    for number in (1, 2):
        await tap.ask()
        await counted(tap, "failed", number)
    assert (caplog.text.count("code: 401"), caplog.text.count("not reaching")) == (1, 1)
    collector.status = 200
    await collector.spans(await tap.record())
    await counted(tap, "sent", 1)


@pytest.mark.parametrize(("limit", "value", "kept"), [("MOST_WAITING_TURNS", 2, 2), ("MOST_WAITING_CHARACTERS", 9, 1)])
async def test_turns_wait_for_a_hanging_collector_up_to_a_limit(collector, tap, monkeypatch, limit, value, kept):
    monkeypatch.setattr(export, limit, value)
    tap.configure(collector.config())
    collector.gate = Gate()
    await tap.ask()
    await collector.gate.reached()
    for _ in range(4):
        assert (await tap.record())["status"] == "complete"
    await counted(tap, "overflow", 4 - kept)
    collector.gate.open()
    await counted(tap, "sent", 1 + kept)


@pytest.mark.parametrize("fault", ["hanging", "dead"])
async def test_a_bad_collector_holds_up_neither_replies_nor_the_exit(
    collector, start_tap, start_upstream, upstream, monkeypatch, fault
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    collector.gate = Gate()
    if fault == "dead":
        closed = await start_upstream()
        await closed.stop()
        collector.url = closed.url
    tap = await start_tap(upstream.url, config=collector.config(), process=True)
    for _ in range(3):
        assert (await tap.record())["status"] == "complete"
    await (collector.gate.reached() if fault == "hanging" else tap.prints("retrying"))
    await tap.stop()
    collector.gate.open()
    assert (tap.process.returncode, "Traceback" in tap.output) == (0, False)


async def test_waiting_turns_are_sent_before_stopping(collector, tap):
    tap.configure(collector.config())
    collector.gate = Gate()
    await tap.ask()
    await collector.gate.reached()
    await tap.ask()
    asyncio.get_running_loop().call_later(0.2, collector.gate.open)
    await tap.stop()
    assert len(collector.received) == 4


@pytest.mark.parametrize("endpoint", ["grpc://127.0.0.1:4317", "http://", "127.0.0.1:port", "my collector"])
def test_an_endpoint_must_be_an_http_address(endpoint):
    assert OtelConfig(endpoint="127.0.0.1:4318").endpoint == "http://127.0.0.1:4318"
    with pytest.raises(ValueError, match="not an HTTP address"):
        OtelConfig(endpoint=endpoint)


async def test_the_extra_is_needed_only_with_an_endpoint(collector, start_tap, upstream, tmp_path, monkeypatch):
    (tmp_path / "opentelemetry.py").write_text("print('imported the SDK', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    tap = await start_tap(upstream.url, process=True)
    await tap.record()
    assert "imported the SDK" not in tap.output
    tap.configure(collector.config())
    assert (await tap.record())["status"] == "complete"
    await tap.prints("its otel extra")
    await counted(tap, "failed", 1)
