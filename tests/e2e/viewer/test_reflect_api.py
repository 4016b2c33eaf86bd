"""The reflection lab's routes."""

from pathlib import Path

from tests.support.saved_loops import THEIR_TEMPLATE, save
from tests.support.script import Gate, Reply, eventually


async def send(tap, method, path, body=None):
    return await tap.http.request(method, f"{tap.viewer_url}/api/{path}", json=body or {})


async def listed(tap):
    return {each["name"]: each for each in (await tap.get("/api/reflect/templates")).json()["templates"]}


async def templates_folder(tap):
    return Path((await tap.get("/api/reflect/templates")).json()["folder"])


async def test_templates_are_saved_as_typed_and_deleted(tap):
    ours = await listed(tap)
    assert [each["builtin"] for each in ours.values()] == [True] * 6
    for text in ['{answer}\n"""\\n\'\'\' é"', "\n{answer}\r\n", '{"a": {"b": 1}} {answer}\n']:
        await send(tap, "PUT", "reflect/templates/socratic", ours["socratic"] | {"reflection": text})
        assert (await listed(tap))["socratic"] == ours["socratic"] | {"reflection": text, "builtin": False}
    assert [(await send(tap, "DELETE", "reflect/templates/socratic")).status_code for _ in range(2)] == [200, 400]
    assert await listed(tap) == ours


async def test_a_bad_template_or_name_is_refused_and_a_bad_file_hides_no_other(tap):
    folder = await templates_folder(tap)
    misspelt = await send(tap, "PUT", "reflect/templates/mine", {"reflection": "{answer} {Questoin}"})
    assert "did you mean {question}?" in misspelt.json()["error"]["message"]
    for name in ("..%2Fconfig", "%2Ftmp%2Fx", ".hidden", "a%5Cb", "a%00"):
        assert (await send(tap, "PUT", f"reflect/templates/{name}", {"reflection": "{answer}"})).status_code == 400
    assert not folder.exists()
    folder.mkdir()
    (folder / "broken.toml").write_text("reflection = {answer}")
    listing = (await tap.get("/api/reflect/templates")).json()
    assert (len(listing["templates"]), "broken.toml is not valid TOML" in listing["problems"][0]) == (6, True)


async def test_an_upload_is_imported_once(tap):
    async def upload(document):
        return (await send(tap, "POST", "reflect/import", document)).json()

    (loop_id,) = (await upload(save(["7", "9"], converged_early=True)))["loops"]
    state = (await tap.get(f"/api/jobs/{loop_id}")).json()["state"]
    assert (state["stopped"], state["iterations"][1]["agreement"]) == ("limit", "different")
    assert (await upload(THEIR_TEMPLATE))["templates"] == ["second-thoughts"]
    assert (await listed(tap))["second-thoughts"]["reflection"].endswith('{"better": {{yes}}}')
    for document in (save(["7", "9"]), THEIR_TEMPLATE):
        assert await upload(document) == {"loops": [], "templates": [], "known": 1, "problems": []}
    assert "loop 1: question" in (await upload({"thinking_loops": [{}]}))["error"]["message"]


async def test_a_stopped_loop_keeps_its_iterations_and_resumes(tap, upstream):
    upstream.queue(Reply("Seven."), Reply(["Se", Gate(), "ven."]), Reply("Seven."))
    params = {"question": "How many?", "until_converged": True, "template": "socratic"}
    job_id = (await send(tap, "POST", "jobs", {"kind": "reflect", "params": params})).json()["id"]

    async def reaching(test):
        async def read():
            job = (await tap.get(f"/api/jobs/{job_id}")).json()
            return test(job) and job

        return await eventually(read)

    await reaching(lambda job: job["arriving"] and job["arriving"]["text"] == "Se")
    stopped = (await send(tap, "POST", f"jobs/{job_id}/cancel")).json()
    assert (stopped["status"], len(stopped["state"]["iterations"])) == ("cancelled", 1)
    await send(tap, "POST", f"jobs/{job_id}/resume")
    state = (await reaching(lambda job: job["status"] == "done"))["state"]
    assert (state["stopped"], len(state["iterations"])) == ("converged", 2)
