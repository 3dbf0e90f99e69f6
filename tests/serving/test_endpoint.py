import asyncio
import base64
import json
import random
import re
import shutil
from pathlib import Path

import aiohttp
import openai
import pytest
from aiohttp import web

import twoheads
from twoheads.bus.history import open_history
from twoheads.bus.messages import Job, Result
from twoheads.errors import TwoheadsError
from twoheads.observability.reports.comparison import compare
from twoheads.testing import Scripted, by_role, wait_until

QUESTION = [{"role": "user", "content": "What is six times seven?"}]
SOLUTION = "Six times seven. \\boxed{42}"


def ask(client, model="vote", messages=QUESTION, **fields):
    return client.chat.completions.create(model=model, messages=messages, **fields)


def logged(kind):
    with open_history(Path("served")) as (_, history):
        return [message for _, message in history.read(kind)]


def until(condition):
    return asyncio.to_thread(wait_until, condition)


async def never(seen):
    await asyncio.Event().wait()


async def test_every_listed_model_answers_and_reports_all_that_it_used(endpoint, model_server):
    client = await endpoint()
    names = [model.id async for model in client.models.list()]
    assert names == ["vote", "auto", "council", "tree", "solo"]
    for name in names:
        before = model_server.tokens
        reply = await ask(client, (await client.models.retrieve(name)).id)
        assert reply.choices[0].message.content.endswith("\\boxed{42}")
        assert reply.usage.total_tokens == model_server.tokens - before
    assert [job.strategy for job in logged(Job)] == names
    assert logged(Result)[-1].id == reply.id


async def test_a_stream_holds_the_discussion_and_then_the_answer(endpoint, model_server):
    model_server.script = by_role(solver=Scripted(SOLUTION, reasoning="Let me think."))
    stream = await ask(await endpoint(), "council", stream=True, stream_options={"include_usage": True})
    *chunks, usage = [chunk async for chunk in stream]
    deltas = [chunk.choices[0].delta for chunk in chunks]
    discussion = "".join(getattr(delta, "reasoning_content", "") for delta in deltas[:-2])
    assert re.findall(r"\*\*(\w+)", discussion) == [
        "ceo",
        "recruiter",
        "solver",
        "critic",
        "critic",
        "critic",
        "evaluator",
        "ceo",
    ]
    assert "Let me think." in discussion
    assert [delta.content for delta in deltas if delta.content] == [SOLUTION] == [deltas[-2].content]
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert usage.usage.total_tokens == model_server.tokens


async def test_the_discussion_arrives_while_the_work_goes_on(endpoint, model_server):
    model_server.script = by_role(solver=never)
    async with await ask(await endpoint(), "council", stream=True) as stream:
        async for chunk in stream:
            if "recruiter" in getattr(chunk.choices[0].delta, "reasoning", ""):
                break
        assert logged(Result) == []


async def test_the_model_sees_the_system_prompt_and_every_turn(endpoint, model_server):
    turns = [("system", "Be brief."), ("user", "Think of six."), ("assistant", "Done.")]
    messages = [{"role": role, "content": text} for role, text in turns]
    messages.append({"role": "user", "content": [{"type": "text", "text": "Times seven?"}]})
    await ask(await endpoint(), "solo", messages)
    assert re.search(r"Be brief.*Think of six.*Done.*Times seven", model_server.seen[0].text, re.S)
    assert "boxed" not in model_server.seen[0].text


async def test_a_request_may_lower_the_budget_and_never_raise_it(endpoint, model_server):
    model_server.owner = "vllm"
    model_server.script = by_role(solver=lambda seen: f"{'Work. ' * 50}\\boxed{{{seen.body['seed']}}}")
    client = await endpoint(budget=2000)
    for asked, low, high in [(None, 1000, 2000), (10**6, 1000, 2000), (600, 200, 600)]:
        assert low < (await ask(client, extra_body={"budget": asked})).usage.total_tokens <= high
    assert (await ask(client, n=3)).usage.total_tokens <= 2000
    [choice] = (await ask(client, extra_body={"budget": 5})).choices
    assert (choice.message.content, choice.finish_reason) == ("", "length")


async def test_max_tokens_stop_effort_and_task_have_their_stated_meanings(endpoint, model_server):
    client = await endpoint()
    reply = await ask(client, max_tokens=77, stop=["\\boxed", "."], reasoning_effort="high")
    assert reply.choices[0].message.content == "Six times seven"
    assert [seen.body["max_tokens"] for seen in model_server.seen] == [77] * 5
    about = (await ask(client, extra_body={"task": "math"})).choices[0].twoheads
    assert (about["answer"], about["calls"], about["confidence"] > 0.9) == ("42", 3, True)


async def test_choices_differ_and_a_seed_repeats_them(endpoint, model_server):
    model_server.script = lambda seen: str(seen.body["seed"])
    client = await endpoint()

    async def choices(**fields):
        return [choice.message.content for choice in (await ask(client, "solo", n=2, **fields)).choices]

    first = await choices(seed=1)
    assert await choices(seed=1) == first
    assert len({*first, *await choices(seed=2), *await choices(), *await choices()}) == 8


async def test_200_concurrent_clients_get_their_own_answers(endpoint, model_server):
    async def echo(seen):
        await asyncio.sleep(random.random() / 20)
        number = re.search(r"Say (\d+)", seen.text)[1]
        return f"I say {number}"

    model_server.script = echo
    client = await endpoint()

    async def one(number):
        reply = await ask(
            client, messages=[{"role": "user", "content": f"Say {number}"}], stream=number % 2 == 1
        )
        if number % 2 == 0:
            return {reply.choices[0].message.content}
        return {said async for chunk in reply for said in re.findall(r"I say \d+", chunk.to_json())}

    assert await asyncio.gather(*map(one, range(200))) == [{f"I say {number}"} for number in range(200)]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_cancels_its_work_and_frees_its_place(endpoint, model_server, stream):
    model_server.script = never
    client = await endpoint(concurrency=1)

    async def wait():
        async with await ask(client, stream=stream) as chunks:
            return [chunk async for chunk in chunks]

    waiting = asyncio.create_task(wait())
    await until(lambda: len(model_server.seen) == 3)
    with pytest.raises(openai.RateLimitError) as full:
        await ask(client)
    assert full.value.response.headers["Retry-After"]

    waiting.cancel()
    await until(lambda: model_server.aborted == 3 and logged(Result))
    assert [result.status for result in logged(Result)] == ["cancelled"]
    model_server.script = by_role()
    assert (await ask(client)).choices[0].message.content == SOLUTION


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failure_is_an_error_and_never_an_answer(endpoint, model_server, stream):
    model_server.script = lambda seen: web.Response(status=400)
    client = await endpoint()
    with pytest.raises(openai.APIError, match="failed") as error:
        [chunk async for chunk in await ask(client, stream=stream)]
    assert error.value.type == "server_error"
    assert model_server.url not in error.value.message


async def test_a_chat_past_the_context_window_is_the_clients_error(endpoint, model_server):
    model_server.owner, model_server.window = "vllm", 500
    with pytest.raises(openai.BadRequestError) as error:
        await ask(await endpoint(), messages=[{"role": "user", "content": "word " * 1000}])
    assert error.value.code == "context_length_exceeded"


async def test_bad_requests_get_openai_errors_and_cost_nothing(endpoint, model_server, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("open('imported', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    url = f"{(await endpoint(max_body=100_000)).base_url}chat/completions"
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    changes = [
        (404, {"model": "gpt-4"}),
        (404, {"model": "planted:strategy"}),
        (400, {"task": "planted:Task"}),
        (400, {"task": "hotpotqa"}),
        (400, {"messages": []}),
        (400, {"messages": [{"role": "user", "content": " "}]}),
        (400, {"messages": [{"role": "user", "content": "\ud800"}]}),
        (400, {"messages": image}),
        (400, {"tools": [{"type": "function"}]}),
        (400, {"n": 0}),
        (400, {"budget": "lots"}),
        (400, {"seed": 10**30}),
        (413, {"messages": [{"role": "user", "content": "a" * 100_000}]}),
    ]
    bodies = [
        (status, json.dumps({"model": "vote", "messages": QUESTION} | change)) for status, change in changes
    ]
    bodies += [(400, body) for body in ("", "[]", "{", b"\xff", '{"x":' + "[" * 90_000)]
    async with aiohttp.ClientSession() as http:
        answers = [(status, await http.post(url, data=body)) for status, body in bodies]
        answers += [(405, await http.get(url)), (404, await http.get(f"{url}/nothing"))]
        answers.append((403, await http.post(url, data="{}", headers={"Origin": "null"})))
        for status, answer in answers:
            assert answer.status == status
            assert (await answer.json())["error"].keys() == {"message", "type", "param", "code"}
    assert not model_server.seen
    assert not (tmp_path / "imported").exists()


async def test_a_key_is_checked_and_never_logged(endpoint, tmp_path):
    client = await endpoint(api_key="open-sesame")
    await ask(client)
    with pytest.raises(openai.AuthenticationError):
        await client.with_options(api_key="open").models.list()
    assert not any(b"open-sesame" in file.read_bytes() for file in (tmp_path / "served").iterdir())


@pytest.mark.parametrize(
    ("values", "way_out"),
    [
        ({"host": "0.0.0.0"}, "needs a key"),
        ({"options": {"sampels": 3}}, "sampels"),
        ({"effort": "max"}, "effort"),
    ],
)
async def test_bad_settings_are_refused_at_the_start(endpoint, values, way_out):
    with pytest.raises(TwoheadsError, match=way_out):
        await endpoint(**values)


async def test_a_taken_port_is_refused(endpoint, model_server):
    with pytest.raises(TwoheadsError, match="another --port"):
        await endpoint(port=model_server.port)


async def test_a_server_and_a_run_never_share_a_folder(endpoint, model_server, problem_file):
    await twoheads.arun(problem_file(1), "served", base_url=model_server.url)
    with pytest.raises(TwoheadsError, match="belongs to a run of problems"):
        await endpoint()
    Path("served").rename("ran")

    await ask(await endpoint())
    shutil.copytree("served", "copy")
    with pytest.raises(TwoheadsError, match="belongs to `twoheads serve`"):
        await twoheads.arun(problem_file(1), "copy", base_url=model_server.url)


async def test_a_restarted_server_does_not_run_what_a_killed_one_left(command, model_server):
    model_server.script = never
    process, client = command("--base-url", model_server.url)
    orphan = asyncio.create_task(ask(client))
    await until(lambda: len(model_server.seen) == 3)
    process.kill()
    with pytest.raises(openai.APIConnectionError):
        await orphan
    process.wait()

    model_server.script = by_role()
    _, client = command("--base-url", model_server.url, "--budget", 100_000)
    await ask(client, "solo")
    await until(lambda: len(logged(Result)) == 2)
    assert sorted(result.status for result in logged(Result)) == ["answered", "cancelled"]
    assert len(model_server.seen) == 4


async def test_on_a_bus_it_answers_and_a_stop_cancels_what_is_left(
    command, services, broker, model_server, cli
):
    services.start("worker", "all", "--bus", broker.url, "--base-url", model_server.url)
    services.start("orchestrator", "--bus", broker.url)
    process, client = command("--bus", broker.url)
    chunks = [chunk.choices[0].delta async for chunk in await ask(client, stream=True)]
    assert "**Votes** after 3 samples: 3." in chunks[-3].reasoning
    assert chunks[-2].content == SOLUTION

    noise = [{"role": "user", "content": base64.b64encode(random.randbytes(390_000)).decode()}]
    assert (await ask(client, "solo", noise)).choices[0].message.content == SOLUTION

    model_server.script = never
    waiting = asyncio.create_task(ask(client))
    await until(lambda: len(model_server.seen) == 7)
    process.terminate()
    with pytest.raises(openai.APIConnectionError):
        await waiting
    assert process.wait() == 0
    await until(lambda: model_server.aborted == 3)
    assert [result.status for result in logged(Result)] == ["answered", "answered", "cancelled"]

    assert cli("view", "served", "--html", "page.html").returncode == 0
    assert logged(Result)[0].id in Path("page.html").read_text()


OWN = """
from twoheads import Solution

async def shout(ctx):
    ctx.keep(Solution(ctx.problem.question.upper(), "loud"))
"""


async def test_a_strategy_named_at_the_start_is_a_model(endpoint, tmp_path):
    (tmp_path / "loud.py").write_text(OWN)
    reply = await ask(await endpoint(strategy="loud:shout"), "loud:shout")
    assert reply.choices[0].message.content == "WHAT IS SIX TIMES SEVEN?"


async def test_a_report_has_a_row_for_each_strategy_that_was_served(endpoint):
    client, used = await endpoint(), {}
    for model in ("solo", "council"):
        reply = await client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": "Why?"}]
        )
        used[f"served/{model}"] = reply.usage.prompt_tokens
    assert {row.name: row.roles["all"].prompt_tokens for row in compare([Path("served")]).settings} == used
