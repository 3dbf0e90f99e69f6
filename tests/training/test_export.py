import asyncio
import json
import shutil
from pathlib import Path

import pytest
from aiohttp import web

import twoheads
from twoheads.testing import Scripted, wait_until
from twoheads.training.export import export_folders
from twoheads.training.filters import Fate
from twoheads.training.settings import Filters

OUT, CARD = Path("rows.jsonl"), Path("rows.card.md")
DRAFT, CRITIC = "round1/draft", "round1/review1/critic1"
CRITICS = [f"round1/review1/critic{n}" for n in (1, 2, 3)]
COUNCIL = ["round1/ceo", "round1/recruiter", DRAFT, *CRITICS, "round1/evaluator", "round2/ceo"]
PAIR = {"ceo": False, "team": 2, "rounds": 1, "critiques": 1}


@pytest.fixture
def run(model_server, teacher, problem_file):
    def run(count=1, changes=None, out="run", **settings):
        model_server.script = teacher(changes)
        twoheads.run(problem_file(count), out, base_url=model_server.url, **settings)
        return Path(out)

    return run


def export(*folders, **filters):
    return export_folders(folders, OUT, Filters(**filters))


def replies(rows):
    return {row["call"]: row["messages"][-1]["content"] for row in rows(OUT)}


def test_each_call_is_a_row_in_the_order_asked(run, model_server, cli, rows):
    async def slow(_):
        await asyncio.sleep(0.2)
        return Scripted("[Agree]", "Slowly.")

    run(2, {CRITIC: slow})
    asked = len(model_server.seen)
    done = cli("dataset", "export", "run", "--out", OUT)
    assert (done.returncode, len(model_server.seen)) == (0, asked)
    assert [(row["id"], row["call"]) for row in rows(OUT)] == [(id, call) for id in "12" for call in COUNCIL]
    [sent] = [
        seen.body["messages"] for seen in model_server.seen if (seen.problem, seen.path) == ("1", DRAFT)
    ]
    reply = "<think>\nThinking as round1/draft.\n</think>\n\nSix times seven. \\boxed{42}"
    assert rows(OUT)[2] == {
        "messages": [*sent, {"role": "assistant", "content": reply}],
        "question": "What is 1 + 41?",
        "role": "solver",
        "run": 1,
        "id": "1",
        "call": DRAFT,
        "model": "scripted",
    }
    assert "model-generated" in CARD.read_text()


FAULTS = {
    ("1", CRITIC): "No. [Disagree]",
    ("2", "round1/evaluator"): Scripted("### Correctness: 1"),
    ("3", DRAFT): "It is \\boxed{41}",
    ("4", DRAFT): "I cannot say.",
    ("5", CRITIC): "Hmm.",
    ("6", DRAFT): lambda _: web.Response(status=400),
}


@pytest.mark.parametrize(
    ("filters", "kept"),
    [({}, "7"), ({"allow_dissent": True}, "157"), ({"min_think": 0.75}, "27"), ({"min_score": 0}, "37")],
)
def test_each_filter_removes_its_traces_and_can_be_eased(run, rows, filters, kept):
    export(run(7, FAULTS, options=PAIR), **filters)
    assert {row["id"] for row in rows(OUT)} == set(kept)


def test_the_card_counts_what_each_filter_removed_and_its_length(run, results):
    export(folder := run(7, FAULTS, options=PAIR))
    tokens = {row["id"]: row["completion_tokens"] for row in results(folder)}
    short, long = sorted((tokens["1"], tokens["5"]))
    assert f"| {Fate.DISSENT.value} | 2 | {short} | {short} | {long} |" in CARD.read_text()
    for fate, id in ((Fate.NO_THOUGHT, "2"), (Fate.WRONG, "3"), (Fate.NO_ANSWER, "4"), (Fate.KEPT, "7")):
        assert f"| {fate.value} | 1 | {tokens[id]} |" in CARD.read_text()
    assert f"| {Fate.UNFINISHED.value} | 1 |" in CARD.read_text()


def test_an_export_with_no_rows_names_the_filter_and_spares_the_earlier_file(run, refused):
    export(run(out="good"))
    before = OUT.read_bytes(), CARD.read_bytes()
    run(3, {DRAFT: Scripted("\\boxed{42}")})
    line = refused("dataset", "export", "run", "--out", OUT)
    assert "3 by format filter" in line
    assert "--min-think 0" in line
    assert (OUT.read_bytes(), CARD.read_bytes()) == before


def test_consensus_on_an_earlier_solution_does_not_count(run):
    changes = {
        "round1/evaluator": "### Correctness: 0",
        "round2/draft": "Again, \\boxed{42}",
        "round2/review1/critic1": "Hmm.",
    }
    with pytest.raises(twoheads.TwoheadsError, match="1 by consensus filter"):
        export(run(1, changes, options=PAIR | {"rounds": 2}))


REPAIRS = {
    DRAFT: lambda seen: "\\boxed{42}" if seen.repair else "Six sevens.",
    "round1/evaluator": lambda seen: "### Correctness: 1" if seen.repair else "Gibberish.",
}


def test_a_repaired_call_is_one_row_with_its_first_prompt_and_the_accepted_reply(run, rows):
    anew = {DRAFT: lambda seen: "Six sevens make \\boxed{42}" if seen.repair else "No idea."}
    card = export(run(1, REPAIRS | anew, options=PAIR))
    assert [[turn["role"] for turn in row["messages"]] for row in rows(OUT)] == [
        ["system", "user", "assistant"]
    ] * 4
    assert replies(rows)[DRAFT].endswith("</think>\n\nSix sevens make \\boxed{42}")
    assert "No idea" not in replies(rows)[DRAFT]
    assert "Gibberish" not in OUT.read_text()
    assert card.remarks["repaired"] == 2


def test_a_bare_answer_or_verdict_from_a_repair_is_no_row(run, rows):
    verdict = {CRITIC: lambda seen: "[Agree]" if seen.repair else "Seven sixes are 42 as well."}
    export(run(1, REPAIRS | verdict, options=PAIR))
    assert list(replies(rows)) == ["round1/recruiter", "round1/evaluator"]
    assert "(--repairs joined keeps it with its work) | 2 |" in CARD.read_text()


def test_the_card_claims_no_grading_where_none_was_asked_for(run):
    export(folder := run(1, options=PAIR))
    assert "A grader checked" in CARD.read_text()
    export(folder, min_score=0)
    assert "A grader checked" not in CARD.read_text()


def test_repairs_can_be_joined_to_the_work_that_they_complete_or_skipped(run, rows):
    export(folder := run(1, REPAIRS, options=PAIR), repairs="joined")
    assert replies(rows)[DRAFT].endswith("</think>\n\nSix sevens.\n\n\\boxed{42}")
    assert "Gibberish" not in OUT.read_text()
    export(folder, repairs="skip")
    assert list(replies(rows)) == ["round1/recruiter", CRITIC]


def test_calls_that_failed_or_were_cut_off_have_no_row(run, rows):
    changes = {"round1/recruiter": Scripted("1. A\n2. B, wh", "Hm.", "length"), "round1/evaluator": "Eh?"}
    card = export(run(1, changes, options=PAIR))
    assert list(replies(rows)) == [DRAFT, CRITIC]
    assert card.remarks == {"left out: failed": 1, "left out: cut off": 1}


def test_a_tree_gives_its_winning_path(run, rows):
    changes = {f"node{n}/evaluate": "### Correctness: 0" for n in (0, 1)}
    changes |= {f"node{n}/assess": "### Score: 5\n### Confidence: 5" for n in range(3)}
    export(run(1, changes, strategy="tree"))
    calls = [f"node{n}/{call}" for n in (0, 2) for call in ("act", "validate", "assess", "evaluate")]
    assert list(replies(rows)) == calls


@pytest.mark.parametrize("answer", ["42", "1" * 300], ids=["short", "long"])
def test_a_vote_gives_only_the_samples_that_won(run, rows, answer):
    samples = {f"wave1/sample{n}": f"Way {n}: \\boxed{{{7 if n == 2 else answer}}}" for n in range(1, 12)}
    export(run(1, samples, strategy="vote", options={"samples": 11, "adaptive": False}), min_score=0)
    assert list(replies(rows)) == [f"wave1/sample{n}" for n in range(1, 12) if n != 2]


def test_a_run_that_is_named_twice_is_exported_once(run, rows):
    shutil.copytree(run(), "copy")
    export(Path("run"), Path("copy"), run(out="other", seed=1))
    assert [row["run"] for row in rows(OUT)] == [1] * 8 + [3] * 8


def test_a_crashed_and_resumed_run_gives_the_rows_of_an_uninterrupted_one(
    run, model_server, teacher, services
):
    export(run(6, out="whole"))
    expected = OUT.read_bytes()

    # Each life leaves some calls hanging and fails another, whose problem is then attempted again.
    for hanging, failing in ((CRITIC, ("1", CRITIC)), ("round1/evaluator", ("2", CRITICS[1]))):
        model_server.seen.clear()
        model_server.script = teacher(
            {hanging: lambda _: asyncio.sleep(600), failing: lambda _: web.Response(status=400)}
        )
        child = services.start("run", "problems.jsonl", "--out", "run", "--base-url", model_server.url)
        wait_until(lambda: '"failed"' in "".join(p.read_text() for p in Path().glob("run/results.jsonl")))
        wait_until(lambda hanging=hanging: model_server.paths().count(hanging) >= 4)
        child.process.kill()
        child.process.wait()
    for _ in range(2):
        run(6)
    export(Path("run"))
    assert OUT.read_bytes() == expected


def test_the_live_stream_gives_the_rows_of_the_folder(
    broker, services, model_server, teacher, problem_file, cli
):
    model_server.script = teacher()
    services.start("orchestrator", "--bus", broker.url)
    services.start("worker", "all", "--bus", broker.url, "--base-url", model_server.url)
    twoheads.run(problem_file(3), "first", bus=broker.url)
    twoheads.run(problem_file(2), "second", bus=broker.url)
    export(Path("first"), Path("second"))
    assert cli("dataset", "export", "--bus", broker.url, "--out", "all.jsonl").returncode == 0
    assert Path("all.jsonl").read_bytes() == OUT.read_bytes()

    export(Path("first"))
    name = json.loads(Path("first/summary.json").read_text())["run"]
    assert cli("dataset", "export", "--bus", broker.url, "--run", name, "--out", "one.jsonl").returncode == 0
    assert Path("one.jsonl").read_bytes() == OUT.read_bytes()


@pytest.mark.parametrize("name", ["results.jsonl", "log.sqlite"])
def test_an_export_never_overwrites_a_run(run, name):
    folder = run()
    with pytest.raises(twoheads.TwoheadsError, match=r"Try rows\.jsonl"):
        export_folders([folder], folder / name, Filters())


def test_trl_reads_the_file_as_it_is(run, student):
    import datasets
    import trl

    export(run())
    data = datasets.load_dataset("json", data_files=str(OUT), split="train", cache_dir="cache")
    arguments = trl.SFTConfig("trl", use_cpu=True, bf16=False, max_length=None, report_to="none")
    trainer = trl.SFTTrainer(str(student), arguments, train_dataset=data)
    assert "\\boxed{42}" in trainer.processing_class.decode(trainer.train_dataset[2]["input_ids"])
