import asyncio

import pytest
import torch
import transformers

from twoheads.bus.messages import Chat
from twoheads.inference.batching import Sequence
from twoheads.inference.engine import Engine, load
from twoheads.inference.model import Prompt
from twoheads.inference.scheduler import Generation, Scheduler, sample

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STORY = (Chat("user", "Write a story about a lighthouse."),)


@pytest.fixture(scope="module")
def engine(small_model):
    engine = Engine(small_model)
    yield engine
    asyncio.run(engine.close())


async def test_samples_differ_by_seed_and_repeat_with_it(engine):
    prompts = [Prompt(messages=STORY, max_tokens=12, seed=seed, temperature=1.0) for seed in (0, 1, 2, 3, 3)]
    await engine.complete(prompts[0])
    texts = [(await engine.complete(prompt)).text for prompt in prompts]
    assert len(set(texts)) == 4
    assert texts[3] == texts[4]


async def test_a_short_call_overtakes_a_long_one_and_shares_its_prefix(engine):
    endless = Prompt(
        messages=STORY, max_tokens=2000, temperature=0, lead="1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,"
    )
    long = asyncio.create_task(engine.complete(endless))
    await asyncio.sleep(0)
    short = await engine.complete(Prompt(messages=STORY, max_tokens=3))
    assert not long.done()
    long.cancel()
    size = await engine.count(STORY)
    assert (short.finish, short.usage.prompt, short.usage.completion) == ("length", size, 3)
    assert short.usage.cached == size - 1


def test_a_model_takes_no_kernels_from_a_hub(small_model):
    _, model = load(small_model)
    assert not model.use_kernels


SHAPE = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.5}


@pytest.mark.parametrize("kind", ["llama", "mamba"])
def test_loading_leaves_a_models_logits_as_they_are(small_model, kind):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SHAPE, **HEADS)
    (plain := transformers.AutoModelForCausalLM.from_config(config).to(DEVICE).eval()).save_pretrained(
        "model"
    )
    transformers.AutoTokenizer.from_pretrained(small_model).save_pretrained("model")
    _, model = load("model")
    tokens = torch.randint(3, 99, (1, 9), device=DEVICE)
    with torch.inference_mode():
        torch.testing.assert_close(model(tokens).logits, plain(tokens).logits, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("kind", "extra"),
    [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 8}), ("gemma2", {}), ("mamba", {})],
)
async def test_batched_greedy_decoding_equals_plain_generate(kind, extra):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SHAPE, **HEADS, **extra, eos_token_id=None)
    model = transformers.AutoModelForCausalLM.from_config(config).to(DEVICE).eval()
    shared = torch.randint(3, 99, (600,)).tolist()
    prompts = [shared, [*shared[:550], 5, 6], shared[:3], shared, [7]]
    plain = [model.generate(torch.tensor([p], device=DEVICE), max_new_tokens=12) for p in prompts]
    expected = [tokens[0, -12:].tolist() for tokens in plain]

    scheduler = Scheduler(model, stops=set())
    greedy = Prompt(messages=(), max_tokens=12, temperature=0)
    generations = [Generation(greedy, Sequence(list(p)), len(p)) for p in prompts]
    for generation in generations:
        scheduler.waiting.put(generation)
    running = asyncio.create_task(asyncio.to_thread(scheduler.run))
    try:
        await asyncio.gather(*(asyncio.wrap_future(generation.done) for generation in generations))
    finally:
        scheduler.closed = True
        scheduler.waiting.put(None)
        await running
    assert [generation.written for generation in generations] == expected


def test_sampling_follows_the_nucleus():
    logits, generator = torch.tensor([0.6, 0.3, 0.07, 0.03]).log(), torch.Generator().manual_seed(0)
    prompt = Prompt(messages=(), max_tokens=1, temperature=1.0, top_p=0.95)
    draws = [sample(logits, prompt, generator) for _ in range(3000)]
    shares = [draws.count(token) / len(draws) for token in range(4)]
    assert shares[:3] == pytest.approx([0.6 / 0.97, 0.3 / 0.97, 0.07 / 0.97], abs=0.025)
    assert shares[3] == 0
