import copy
import json
from pathlib import Path

import filelock
import pytest
import torch
import transformers

import twoheads
from twoheads.testing import wait_until
from twoheads.training.examples import read_conversations
from twoheads.training.launch import launch
from twoheads.training.memory import Shape, estimate
from twoheads.training.plan import describe, make_plan
from twoheads.training.settings import RECIPES, Hardware, Lesson

pytestmark = pytest.mark.timeout(900)

FILE, OUT, RATE = Path("rows.jsonl"), Path("out"), 1e-3
GPUS = torch.cuda.device_count()
RANKS = f"--ranks={min(2, GPUS or 2)}"  # Two ranks cannot share a GPU.
THOUGHT = "<think>\nSeven sixes.\n</think>\n\n42"


def row(question, reply):
    turns = {"system": "Be brief.", "user": question, "assistant": reply}
    return {"question": question, "messages": [{"role": k, "content": v} for k, v in turns.items()]}


# Lengths differ widely, so that a mean over tokens is far from a mean over rows. Questions interleave.
ROWS = [row(f"Q{q}?", f"{q}{n} " + "word " * (n * 7 + q)) for n in range(5) for q in (1, 2, 3, 5) if n < q]


def save(rows):
    FILE.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return FILE


def plan_of(rows, model, **lesson):
    return make_plan(read_conversations(save(rows)), str(model), Lesson(**lesson), Hardware(precision="fp32"))


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def losses():
    history = json.loads((OUT / "trainer_state.json").read_text())["log_history"]
    return [entry["loss"] for entry in history if "loss" in entry]


def by_hand(student, steps, rows=ROWS):
    """The paper's training, spelled out: each step's loss, and the model that results."""
    model, tokenizer = load(student), transformers.AutoTokenizer.from_pretrained(student)
    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE, weight_decay=0)
    cosine, found = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(steps)), []
    for step in steps:
        means = []
        for system, user, reply in ([turn["content"] for turn in rows[n]["messages"]] for n in step):
            prompt = tokenizer.encode(f"<|system|>{system}<|end|>\n<|user|>{user}<|end|>\n<|assistant|>")
            tokens = prompt + tokenizer.encode(f"{reply}<|end|>")
            log_p = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
            places = range(len(prompt), len(tokens))
            means.append(-sum(log_p[place - 1, tokens[place]] for place in places) / len(places))
        (loss := sum(means) / len(means)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        cosine.step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found, model


def expect_the_papers_training(student, steps):
    expected, model = by_hand(student, steps)
    assert losses() == pytest.approx(expected, abs=2e-4)
    torch.testing.assert_close(load(OUT).state_dict(), model.state_dict(), atol=RATE / 5, rtol=0)


PLAIN = {"learning_rate": RATE, "warmup": 0, "weight_decay": 0, "step_rows": 4}


def command(student, *more, **lesson):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in (PLAIN | lesson).items()]
    return "train", FILE, "--model", student, "--out", OUT, "--precision=fp32", *options, *more


def ended(child):
    assert child.process.wait() == 0, child.log.read_text()
    return child.log.read_text()


def test_the_loss_is_the_mean_over_rows_of_each_replys_mean_token_loss(student):
    launch(plan := plan_of(ROWS, student, **PLAIN, epochs=2), OUT)
    expect_the_papers_training(student, plan.steps)


def test_a_training_of_one_step_is_not_all_warm_up(student):
    launch(plan_of(ROWS[:1], student, epochs=1), OUT)
    assert not torch.equal(load(OUT).lm_head.weight, load(student).lm_head.weight)


def test_zero_2_takes_whole_questions_in_each_step(student, services):
    steps = plan_of(ROWS, student, **PLAIN, epochs=1).steps
    questions = [{ROWS[n]["question"] for n in step} for step in steps]
    assert sum(map(len, questions)) == len(set().union(*questions)) > len(steps) > 1
    ended(services.start(*command(student, RANKS, "--zero=2", epochs=1)))
    expect_the_papers_training(student, steps)


def test_zero_3_resumes_after_a_kill(student, services):
    steps = plan_of(ROWS, student, **PLAIN, epochs=3).steps
    arguments = command(student, RANKS, "--zero=3", "--recompute", "--save-every=2", epochs=3)
    first = services.start(*arguments)
    wait_until(lambda: first.expect_alive() or (OUT / "checkpoints/checkpoint-2/complete").exists(), 600)
    first.process.kill()
    first.process.wait()
    (OUT / "checkpoints/checkpoint-99").mkdir()  # As if the kill had come in the middle of a save.

    said = ended(services.start(*arguments))
    assert "Resuming from" in said
    assert "Step 2/" not in said
    expect_the_papers_training(student, steps)
    assert not (OUT / "checkpoints").exists()


@pytest.mark.skipif(not GPUS, reason="There is no GPU to offload from.")
@pytest.mark.parametrize("stage", [2, 3])
def test_offload_trains_the_same_weights(student, services, stage):
    steps = plan_of(ROWS, student, **PLAIN, epochs=1).steps
    ended(services.start(*command(student, RANKS, f"--zero={stage}", "--offload", epochs=1)))
    expect_the_papers_training(student, steps)


def test_a_lora_is_merged_into_a_folder_that_the_embedded_engine_loads(student):
    launch(plan := plan_of(ROWS, student, **PLAIN, epochs=3, lora=4), OUT)
    [before], [after] = (by_hand(folder, [range(len(ROWS))])[0] for folder in (student, OUT))
    assert after < before - 0.05
    assert torch.equal(load(OUT).lm_head.weight, load(student).lm_head.weight)
    assert (OUT / "adapter/adapter_config.json").exists()
    assert plan.shape.trained == 2 * 4 * (4 * 64 + 3 * 96)
    result = twoheads.solve("Why?", model=str(OUT), strategy="solo", max_reply=16)
    assert result.status != "failed"
    assert result.completion_tokens


@pytest.mark.parametrize("opening", ["", "<think>\n"])
def test_reasoning_survives_a_chat_template_that_strips_it(student, opening):
    tokenizer = transformers.AutoTokenizer.from_pretrained(student)
    tokenizer.chat_template = tokenizer.chat_template.replace("<|assistant|>", "<|assistant|>" + opening)
    tokenizer.save_pretrained("model")
    transformers.AutoConfig.from_pretrained(student).save_pretrained("model")
    messages = (thinking := row("Q?", THOUGHT))["messages"]
    assert "Seven sixes" not in tokenizer.apply_chat_template(messages, tokenize=False)

    [(tokens, prompt, _)] = plan_of([thinking], "model").examples
    served = tokenizer.apply_chat_template(messages[:-1], tokenize=False, add_generation_prompt=True)
    assert tokenizer.decode(list(tokens[:prompt])) == served
    assert opening + tokenizer.decode(list(tokens[prompt:])) == THOUGHT + "<|end|>"


def test_a_row_too_long_is_dropped_and_counted_not_cut(student):
    rows = [row("Q?", "x" * size) for size in (10, 11, 9)]
    fits, _, short = plan_of(rows, student).examples
    launch(plan := plan_of(rows, student, max_length=len(fits.tokens), epochs=1), OUT)
    assert plan.examples == [fits, short]
    assert f"1 rows are longer than {len(fits.tokens)} tokens, and are dropped." in describe(plan)
    assert json.loads((OUT / "training.json").read_text())["dropped"] == 1
    with pytest.raises(twoheads.TwoheadsError, match="All 1 rows are longer than 2048"):
        plan_of([row("Q?", "x" * 2048)], student)


def test_the_published_m500s_rows_are_accepted(student):
    Path("m500.json").write_text(json.dumps([{"messages": each["messages"]} for each in ROWS], indent=2))
    plan = make_plan(read_conversations(Path("m500.json")), str(student), Lesson(), Hardware())
    assert [each.tokens for each in plan.examples] == [
        each.tokens for each in plan_of(ROWS, student).examples
    ]
    assert f"{len(ROWS)} rows have no `question`" in describe(plan)


@pytest.mark.parametrize(
    "bad", [{"text": "Hi"}, {"messages": ROWS[0]["messages"][:2]}, row("Q?", " "), row("Q?", None)]
)
def test_a_bad_row_is_named(refused, bad):
    assert "rows.jsonl, row 2" in refused("train", save([ROWS[0], bad]), "--model", "any", "--out", OUT)


def test_a_folder_is_never_taken_from_another_training_or_model(student):
    launch(plan := plan_of(ROWS[:1], student, epochs=1), OUT)
    written = (OUT / "model.safetensors").stat().st_mtime_ns
    launch(plan, OUT)
    changed = copy.deepcopy(ROWS[:1])
    changed[0]["messages"][-1]["content"] = "Other."
    for other, out, cause in (
        (plan_of(ROWS[:1], student, epochs=2), OUT, "epochs 1, and now it is 2"),
        (plan_of(changed, student, epochs=1), OUT, "with rows"),
        (plan, student, "holds other files"),
    ):
        with pytest.raises(twoheads.TwoheadsError, match=cause):
            launch(other, out)
    with filelock.FileLock(OUT / ".lock"), pytest.raises(twoheads.TwoheadsError, match="Another training"):
        launch(plan, OUT)
    assert (OUT / "model.safetensors").stat().st_mtime_ns == written


def test_the_papers_recipe_fits_an_a100_and_would_not_without_offload():
    qwen, recipe = Shape(32_763_876_352, 32_763_876_352, 64, 5120, 27648), dict(RECIPES["m1-32b"])
    del recipe["model"]
    fitting, bare = (estimate(qwen, 32768, Hardware(**recipe | {"offload": on})) for on in (True, False))
    assert fitting.states + fitting.activations < 80 * 2**30 < bare.states + bare.activations
    assert fitting.host == 20 * qwen.weights
