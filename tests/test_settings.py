import pytest

import twoheads


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"budget": "60k"}, "`budget` cannot be `60k`. Give a whole number, at least 1."),
        ({"patience": 0}, "`patience` cannot be `0`. Give a number, above 0."),
        ({"options": {"ceo": "no"}}, "`ceo` cannot be `no`. Give true or false."),
        ({"options": {"team": 40}}, "Give a whole number, at least 1 and at most 32."),
        ({"strategy": "vote", "effort": "hi"}, "`effort` cannot be `hi`. Give one of high, low, medium."),
        ({"base_url": "http://127.0.0.1:1/v1,http://127.0.0.1:2/v1"}, "Repeat the option for a pool."),
    ],
)
def test_a_bad_value_is_named_with_what_would_do(problem_file, settings, words):
    with pytest.raises(twoheads.TwoheadsError) as refusal:
        twoheads.run(problem_file(1), "out", **settings)
    assert words in str(refusal.value)


def test_a_bad_secret_is_not_repeated():
    with pytest.raises(twoheads.TwoheadsError, match="bus_auth") as refusal:
        twoheads.solve("1 + 1?", bus_auth=987654)
    assert "987654" not in str(refusal.value)


def test_what_would_have_no_effect_is_pointed_out(model_server, tmp_path, caplog):
    (tmp_path / "solvr.j2").write_text("Solve it.")
    twoheads.solve("6 * 7?", base_url=model_server.url, prompts=tmp_path, options={"team": 3})
    assert "The CEO chooses `team`" in caplog.text
    assert "solvr.j2 replaces no template" in caplog.text
