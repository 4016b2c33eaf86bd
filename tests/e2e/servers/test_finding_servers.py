"""The model server is found, lost, found again and replaced, and settings change, while thinktap runs."""

import pytest
import respx

from proxy.upstream.discovery import probe
from proxy.upstream.http_client import Client
from tests.support.messages import assistant, user
from tests.support.personalities import Generic, LlamaServer, LMStudio, Ollama
from tests.support.script import Raw, Reply, eventually, raw_json


class OtherApp(Generic):
    """Something else on a usual port, which answers every route with its page."""

    def pages(self):
        return {}

    def unknown_route(self, path):
        return Raw(b"<h1>Photos</h1>", content_type="text/html")


@pytest.mark.parametrize("form", ["http://{}", "{}", "http://{}/", "http://{}/v1", "{}/v1/"])
async def test_the_address_may_be_typed_any_way(start_tap, upstream, form):
    tap = await start_tap(form.format(f"127.0.0.1:{upstream.port}"))
    assert (await tap.record())["upstream"] == upstream.url
    assert upstream.asked[0].target == "/v1/chat/completions"


async def test_an_https_address_keeps_its_scheme_and_folder(start_tap, upstream):
    root = f"https://127.0.0.1:{upstream.port}/models/small"
    with respx.mock(using="httpx") as router:
        router.route(scheme="http", host="127.0.0.1").pass_through()
        router.get(url__startswith=root).respond(json={"data": [{"id": "tiny"}]})
        chat = router.post(f"{root}/v1/chat/completions").respond(json={"choices": [{"message": {"content": "Hi"}}]})
        tap = await start_tap(f"{root}/v1/")
        turn = await tap.record(stream=False, prefix="/agent/luna", headers={"Authorization": "Bearer key"})
    assert (turn["answer"], turn["upstream"]) == ("Hi", root)
    assert chat.calls.last.request.headers["Authorization"] == "Bearer key"


@pytest.mark.parametrize(
    ("personality", "key"), [(LlamaServer(), "n_probs"), (LMStudio(), "logprobs"), (Ollama(), "logprobs")]
)
async def test_the_first_model_server_among_the_ports_is_chosen(start_tap, start_upstream, upstream, key):
    closed, other_app, second = await start_upstream(), await start_upstream(OtherApp()), await start_upstream()
    await closed.stop()
    tap = await start_tap(ports=[closed.port, other_app.port, upstream.port, second.port])
    assert (await tap.record())["upstream"] == upstream.url
    assert key in upstream.asked[0].json


async def test_looking_wakes_no_model(tap, upstream):
    await tap.ask()
    probes = [request for request in upstream.requests if request not in upstream.asked]
    assert {request.method for request in probes} == {"GET"}
    assert [request.target for request in probes if request.target.startswith("/slots")] == []


async def test_llama_server_behind_a_key_is_still_recognised(start_tap, upstream):
    upstream.pages = dict.fromkeys(["/props", "/v1/models"], raw_json({"error": {"message": "bad key"}}, 401))
    tap = await start_tap(upstream.url)
    assert (await tap.record(tools=["clock"]))["confidence"] is not None


@pytest.mark.parametrize("named", [True, False], ids=["named", "searched for"])
async def test_it_starts_while_the_server_is_down_and_uses_it_once_it_is_up(start_tap, upstream, named):
    await upstream.stop()
    tap = await (start_tap(upstream.url) if named else start_tap(ports=[upstream.port]))
    response = await tap.ask()
    assert response.status_code == 502
    assert str(upstream.port) in response.json()["error"]["message"]
    assert await tap.metric("thinktap_upstream_up") == 0
    await upstream.start()
    turn = await tap.record()
    assert (turn["status"], turn["model_file"], turn["rounds"][0]["probs"]) == ("complete", "/models/tiny.gguf", "raw")
    assert await tap.metric("thinktap_upstream_up") == 1


async def test_another_server_on_the_same_port_is_asked_in_its_own_way(tap, upstream):
    async def measured_turn():
        turn = await tap.record()
        return turn["confidence"] and turn

    await tap.ask()
    await upstream.stop()
    await upstream.start(Ollama("other"))
    turn = await eventually(measured_turn)
    assert (turn["model"], turn["model_file"]) == ("other", None)


async def test_a_new_model_is_never_recorded_with_the_old_ones_file(tap, upstream):
    async def has_new_file():
        model_file = (await tap.record())["model_file"]
        assert model_file != "/models/tiny.gguf"
        return model_file == "/models/larger.gguf"

    await tap.ask()
    await upstream.stop()
    await upstream.start(LlamaServer("larger"))
    await eventually(has_new_file)


async def test_when_the_found_server_goes_another_is_found(start_tap, start_upstream, upstream):
    async def answered():
        return (await tap.ask()).status_code == 200

    second = await start_upstream(Ollama())
    tap = await start_tap(ports=[upstream.port, second.port])
    await upstream.stop()
    await eventually(answered)
    assert len(second.asked) == 1


async def test_a_config_edit_applies_from_the_next_request(start_tap, start_upstream, upstream):
    second = await start_upstream(Ollama())
    tap = await start_tap(config=f'[upstream]\nurl = "{upstream.url}"')
    await tap.ask()
    tap.configure(f'[upstream]\nurl = "{second.url}"\n[thoughts]\ntop_tokens = 7')
    await tap.ask()
    assert (len(upstream.asked), second.asked[0].json["top_logprobs"]) == (1, 7)


@pytest.mark.parametrize(
    ("line", "hint"), [("top_tokens = = 2", ""), ("top_tokens = -1", ""), ("top_tokns = 2", "thoughts.top_tokens")]
)
async def test_a_broken_edit_keeps_the_last_good_settings_and_logs_its_line(tap, upstream, caplog, line, hint):
    tap.configure("[thoughts]\ntop_tokens = 7")
    await tap.ask()
    tap.configure(f"[thoughts]\n\n{line}\n")
    await tap.ask()
    await tap.ask()
    assert [received.json["n_probs"] for received in upstream.asked] == [7, 7, 7]
    assert caplog.text.count("line 3") == 1
    assert hint in caplog.text


def show_template(upstream, prompt="assistant\n<think>\n", **props):
    upstream.pages["/props"] = raw_json({"build_info": "b1", "chat_template": "<think>"} | props)
    upstream.pages["/apply-template"] = raw_json({"prompt": prompt})


@pytest.mark.parametrize(("props", "times"), [({}, 1), ({"role": "router"}, 0), ({"is_sleeping": True}, 0)])
async def test_the_template_is_tried_once_and_only_on_a_loaded_model(upstream, props, times):
    show_template(upstream, **props)
    async with Client() as client:
        await probe(client, upstream.url, await probe(client, upstream.url))
    assert [request.target for request in upstream.requests].count("/apply-template") == times


@pytest.mark.parametrize(
    ("prompt", "options", "part"),
    [
        ("<think>\n", {}, "reasoning"),
        ("assistant\n", {}, "answer"),
        ("<think>\n", {"reasoning_format": "auto"}, "answer"),
        ("<think>\n", {"chat_template_kwargs": {"enable_thinking": False}}, "answer"),
        ("<think>\n", {"messages": [user("Hi"), assistant("So")]}, "answer"),
        ("<think>\n", {"response_format": {"type": "json_object"}}, "answer"),
    ],
)
async def test_thinking_that_the_template_opened_and_nothing_closed(start_tap, upstream, prompt, options, part):
    show_template(upstream, prompt)
    tap = await start_tap(upstream.url)
    upstream.queue(Reply("Let me see", cut_off=True))
    assert (await tap.record(**{"reasoning_format": "none"} | options))["rounds"][0][part] == "Let me see"
