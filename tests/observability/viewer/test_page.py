"""The page in headless Chromium, on runs of a scripted model."""

import asyncio
import json
import shutil
import sqlite3
import threading
from contextlib import AsyncExitStack, closing
from pathlib import Path

import pytest
import pytest_asyncio
from aiohttp import web
from playwright.async_api import async_playwright, expect

import twoheads
from twoheads.bus.history import open_history
from twoheads.bus.messages import Note
from twoheads.observability.viewer.page import export
from twoheads.observability.viewer.server import serving
from twoheads.testing import Scripted, agreeable, by_role

pytestmark = pytest.mark.asyncio(loop_scope="module")
expect.set_options(timeout=30_000)

OUT = Path("out")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need Debian's chromium."
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium)


@pytest_asyncio.fixture(loop_scope="module")
async def show(browser):
    """Open the run in OUT. A script error, a policy breach or an outside request fails the test."""
    faults = []

    async def show(offline=False, place=""):
        if offline:
            export(OUT, Path("run.html"))
            shutil.rmtree(OUT)
            url = Path("run.html").resolve().as_uri()
        else:
            url = await stack.enter_async_context(serving(OUT, "127.0.0.1", 0, None))
        context = await stack.enter_async_context(await browser.new_context(offline=offline))
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent.url))
        await page.goto(f"{url}#{place}")
        return page

    async with AsyncExitStack() as stack:
        yield show
        assert faults == []


@pytest.fixture
def run(model_server):
    async def run(
        script=agreeable, rows=({"question": "What is six times seven?", "answer": 42},), **settings
    ):
        model_server.script = script
        return await twoheads.arun(rows, OUT, base_url=model_server.url, **settings)

    return run


def call(page, path):
    return page.locator(f".call[data-path='{path}']")


def sums(count):
    return [{"id": f"p{n}", "question": f"What is {n} + {42 - n}?", "answer": 42} for n in range(count)]


def refusal():
    return web.json_response({"error": {"message": "Not today."}}, status=400)


@pytest.mark.parametrize("offline", [False, True])
async def test_a_council_is_told_round_by_round_with_the_exact_prompts(run, show, model_server, offline):
    def critic(seen):
        return "Check the carry. [Disagree]" if seen.path.endswith("review1/critic2") else "Same. [Agree]"

    solver = Scripted("```python\nprint(42)\n```\nSo $\\frac{84}{2}$ is \\boxed{42}.", "Halve $84$ first.")
    summary = await run(by_role(critic=critic, solver=solver), budget=50_000)
    page = await show(offline)

    await expect(page.locator(".outer > h2")).to_contain_text(["Round 1", "Round 2"])
    await expect(call(page, "round1/ceo").locator(".badge")).to_have_text(
        ["Continue", "team of 4", "2,048 tokens each"]
    )
    await expect(call(page, "round2/ceo").locator(".badge")).to_have_text(["Stop"])
    await expect(page.locator(".abreast").first.locator(".badge")).to_have_text(
        ["Agrees", "Disagrees", "Agrees"]
    )
    await expect(page.locator(".note").last).to_have_text("Consensusafter 1 revision")
    total = summary.prompt_tokens + summary.completion_tokens
    await expect(page.locator(".spending")).to_contain_text(f"{total:,}of 50,000")

    draft = call(page, "round1/draft")
    above, below = [await part.bounding_box() for part in await draft.locator("mfrac > *").all()]
    assert above["y"] < below["y"]
    await expect(draft.locator("pre .nb")).to_have_text("print")
    await expect(draft).not_to_contain_text("Halve")
    await page.keyboard.press("r")
    await expect(draft.locator(".reasoning .prose")).to_have_text("Halve 84 first.")

    await call(page, "round1/revise1").get_by_role("button").click()
    [sent] = [seen.body["messages"] for seen in model_server.seen if seen.path == "round1/revise1"]
    await expect(page.locator("#inspector .sent")).to_have_count(len(sent))
    assert await page.locator("#inspector .sent pre").all_text_contents() == [
        turn["content"] for turn in sent
    ]

    await page.get_by_role("tab", name="Timeline").click()
    await expect(page.locator("button.lane")).to_have_count(summary.calls)
    first, last = [await page.locator(".work").nth(n).bounding_box() for n in (0, -1)]
    assert first["x"] < last["x"]


HOSTILE = (
    "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    "<style>*{display:none}</style> [go](javascript:window.ran=1) ![i](x.png)"
    " $\\text{<img src=x onerror=ran=1>}$ $\\href{javascript:ran=1}{a}$"
)


@pytest.mark.parametrize("offline", [False, True])
async def test_html_and_script_from_a_model_or_a_file_stay_text(run, show, offline):
    script = by_role(
        ceo=f"### Decision: Continue\n### Recruit Number: 2\n### Direction: {HOSTILE}",
        recruiter="1. <img src=x onerror=ran=1> one\n2. <script>ran=1</script> two",
        solver=Scripted(f'{HOSTILE}\n```"><img src=x>\n{HOSTILE}\n```\n\\boxed{{<img src=x>}}', HOSTILE),
        critic=f"{HOSTILE}\n[Agree]",
        evaluator=f"### Correctness: 1\n### Advice: {HOSTILE}",
    )
    await run(script, [{"id": f'"{HOSTILE}', "question": HOSTILE}], options={"rounds": 1})
    page = await show(offline)
    await call(page, "round1/draft").get_by_role("button").first.click()
    await page.keyboard.press("r")
    places = ["h1", ".row", ".heading .question", ".reasoning", "#inspector"]
    places += [f"[data-path='round1/{path}']" for path in ("ceo", "draft", "review1/critic1", "evaluator")]
    for place in places:
        await expect(page.locator(place)).to_contain_text("<script>window.ran = 1</script><img src=x")
    await expect(
        page.locator(":is(#top, #side, #main, #inspector) :is(script, img, style, a, [href])")
    ).to_have_count(0)
    assert await page.evaluate("window.ran") is None


async def test_the_policy_stops_a_script_that_did_get_into_the_page(run, browser):
    await run()
    export(OUT, Path("run.html"))
    with Path("run.html").open("a") as file:
        file.write("<script>window.ran = 1</script><img src='data:,' onerror='window.ran = 2'>")
    async with await browser.new_page() as page:
        await page.goto(Path("run.html").resolve().as_uri())
        await expect(page.locator("h1")).to_have_text("Problem 1")
        assert await page.evaluate("window.ran") is None


async def test_search_filters_and_order_find_the_problems_that_matter(run, show):
    replies = {"p1": "\\boxed{41}", "p3": "Long. " * 200 + "\\boxed{42}"}
    await run(
        lambda seen: refusal() if seen.problem == "p2" else replies.get(seen.problem, "\\boxed{42}"),
        sums(10),
        strategy="solo",
    )
    page = await show()
    ids = page.locator(".row b")
    await expect(page.locator("#totals")).to_contain_text("88.9% right")
    for name, found in (("Wrong", "p1"), ("Failed", "p2"), ("Costly", "p3")):
        await page.get_by_role("button", name=name).click()
        await expect(ids).to_have_text([found])
    await page.get_by_role("button", name="All").click()
    await page.get_by_label("Order").select_option("tokens")
    await expect(ids.first).to_have_text("p3")
    await page.get_by_label("Search problems").fill("WHAT + 35")
    await expect(ids).to_have_text(["p7"])


async def test_the_keyboard_reaches_everything_and_a_reload_keeps_the_place(run, show):
    await run(rows=sums(3))
    page = await show()
    await expect(page.locator("h1")).to_have_text("Problem p0")
    await page.keyboard.type("jjk")
    await expect(page.locator("h1")).to_have_text("Problem p1")
    await page.keyboard.type("/+ 40\n")
    await expect(page.locator("h1")).to_have_text("Problem p2")
    await page.keyboard.type("nn\nn")
    await expect(page.locator("#inspector h2")).to_have_text("round1/draft")
    await page.keyboard.type("2t")
    await page.reload()
    await expect(page.locator(".lane.inspected .path")).to_have_text("round1/draft")
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
    await expect(page.locator(".row b")).to_have_text(["p2"])
    await page.keyboard.press("Escape")
    await expect(page.locator("#inspector")).to_be_hidden()
    await page.keyboard.press("?")
    await expect(page.get_by_role("dialog")).to_contain_text("Next filter")


async def test_a_live_run_is_followed_without_closing_what_is_open(run, show, model_server):
    release = threading.Event()

    async def critic(_):
        await asyncio.to_thread(release.wait, 120)
        return "Same. [Agree]"

    script = by_role(critic=critic, solver=Scripted("\\boxed{42}", "A thought."))
    running = asyncio.create_task(run(script, sums(2), concurrency=1))
    try:
        while not (model_server.paths("critic") or running.done()):
            await asyncio.sleep(0.02)
        page = await show()
        await expect(page.locator(".abreast .badge")).to_have_text(["Waiting"] * 3)
        await expect(page.locator(".row .figures")).to_have_text(["unfinished"])
        await page.get_by_text("Reasoning").click()
    finally:
        release.set()
        await running
    await expect(page.locator(".abreast .badge")).to_have_text(["Agrees"] * 3)
    await expect(page.locator(".row .sign")).to_have_text(["✓", "✓"])
    await expect(page.get_by_text("A thought.")).to_be_visible()


async def test_a_retried_problem_shows_each_attempt_and_what_was_reused(run, show):
    await run(by_role(critic=lambda seen: refusal() if seen.path.endswith("critic2") else "Same. [Agree]"))
    await run()
    page = await show()
    critics = page.locator(".abreast .call")
    await expect(critics.locator(".badge")).to_have_text(["Agrees"] * 3)
    assert ["reused" in text for text in await critics.all_text_contents()] == [True, False, True]
    await page.get_by_role("button", name="Attempt 1").click()
    await expect(page.locator(".heading .badge")).to_have_text("Failed")
    await expect(critics.nth(1)).to_contain_text("Not today.")
    await expect(call(page, "round1/evaluator")).to_have_count(0)


async def test_a_problem_that_the_run_had_no_budget_for_says_so(run, show):
    await run(rows=sums(2), strategy="solo", budget=5000, run_budget=5000)
    page = await show(place="problem=p1")
    await expect(page.locator(".heading")).to_contain_text("no room for it")


async def test_a_tree_is_drawn_and_stepped_through(run, show):
    def node(seen):
        name, step = seen.path.split("/")
        score = {"node0": 3, "node1": 8}.get(name, 5)
        return {"act": "\\boxed{42}", "validate": "Sound."}.get(
            step, f"### Score: {score}\n### Confidence: 9"
        )

    await run(
        by_role(node=node, evaluator=lambda seen: f"### Correctness: {int('node4' in seen.path)}"),
        strategy="tree",
    )
    with open_history(OUT) as (_, history):
        noted = {note.path: json.loads(bytes(note.body)) for _, note in history.read(Note)}
    page = await show()
    nodes = page.locator(".node")
    await expect(nodes).to_have_count(5)
    await expect(page.locator(".node.lit b")).to_have_text(["Node 0", "Node 1", "Node 4"])
    await expect(page.locator(".tree .call").last).to_contain_text("Judged correct")

    await page.keyboard.press("ArrowLeft")
    await expect(page.locator(".caption")).to_contain_text("Expansion 2Node 1 has the highest UCT")
    uct = noted["expansion2"]["ratings"][1]["uct"]
    await expect(nodes.nth(1).locator(".ratings")).to_have_text(f"score0.80conf.0.90UCT{uct:.2f}")
    await page.keyboard.press("ArrowLeft")
    await expect(nodes).to_have_count(3)
    await nodes.nth(2).click()
    await expect(call(page, "node2/validate")).to_contain_text("Sound.")


async def test_a_vote_shows_its_samples_and_its_tally(run, show):
    await run(
        lambda seen: "\\boxed{41}" if seen.path.endswith("sample2") else "\\boxed{42}",
        strategy="vote",
        options={"samples": 3, "adaptive": False},
    )
    page = await show()
    await expect(page.locator(".abreast .badge")).to_have_text(["Answer 42", "Answer 41", "Answer 42"])
    await expect(page.locator(".tally")).to_have_text("422 votes411 vote")


async def test_a_long_reply_is_clipped_until_asked_for(run, show):
    await run(lambda _: "A step.\n\n" * 60 + "\\boxed{42}", strategy="solo")
    page = await show()
    await expect(page.get_by_role("button", name="Show all")).to_be_visible()
    clipped = await page.locator(".call .prose").bounding_box()
    await page.keyboard.press("e")
    assert (await page.locator(".call .prose").bounding_box())["height"] > 3 * clipped["height"]


OWN = """
from msgspec import Struct
from twoheads import Call, Form, Request, Solution

class Joke(Request[str], frozen=True):
    role = "jester"

class Node(Struct):
    mood: str

async def jest(request: Joke, call: Call) -> str:
    return (await call.prompt("solver", request, Form(str, "Again."))).value

async def banter(ctx):
    jokes = await ctx.scope("act1").ask_all("joke", [Joke(), Joke()])
    await ctx.note("act1/verdict", Node("merry"))
    ctx.keep(Solution(jokes[0], "42"))
"""


async def test_a_strategy_and_a_role_of_ones_own_are_shown_from_their_paths(run, show, monkeypatch):
    Path("bantering.py").write_text(OWN)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("prompts").mkdir()
    Path("prompts/solver.j2").write_text("Tell a joke.")
    await run(
        lambda _: "Knock **knock**.", strategy="bantering:banter", role="bantering:jest", prompts="prompts"
    )
    page = await show()
    await expect(page.locator(".outer > h2")).to_contain_text("Act 1")
    await expect(page.locator(".abreast .call > header b")).to_have_text(["Jester"] * 2)
    await expect(page.locator(".call strong")).to_have_text(["knock"] * 2)
    await expect(page.locator(".note")).to_have_text("Verdictmoodmerry")
    await expect(page.get_by_role("tab")).to_have_text(["Discussion", "Timeline"])


async def test_five_thousand_problems_that_no_file_lists_are_all_there_but_few_are_drawn(run, show):
    await run(rows=[{"id": "p-0", "question": "Why?"}], strategy="solo")
    with closing(sqlite3.connect(OUT / "log.sqlite")) as db, db:
        db.execute(
            "UPDATE entries SET data = json_set(CAST(data AS TEXT), '$.problems', json('{}'))"
            " WHERE sequence = 1"
        )
        entries = db.execute("SELECT subject, data FROM entries WHERE subject GLOB '*.p-0.*'").fetchall()
        copies = (
            (subject.replace("p-0", f"p-{n}"), data.replace(b"p-0", b"p-%d" % n))
            for n in range(1, 5000)
            for subject, data in entries
        )
        db.executemany("INSERT INTO entries (subject, data) VALUES (?, ?)", copies)
    page = await show(place="problem=p-4999")
    await expect(page.locator("#totals")).to_contain_text("5,000 problems")
    await expect(page.locator(".row[aria-selected=true] b")).to_be_in_viewport()
    await expect(page.locator("h1")).to_have_text("Problem p-4999")
    assert await page.locator(".row").count() < 40


async def test_an_answer_in_words_is_not_set_as_a_formula(run, show):
    await run(strategy="solo", task="open")
    page = await show()
    await expect(page.locator(".stat .value")).to_have_text("Six times seven. \\boxed{42}")
    await expect(page.locator(".badge.answer")).to_have_count(0)
