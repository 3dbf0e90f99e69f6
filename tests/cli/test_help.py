from click.testing import CliRunner

from twoheads.api import SOLVE_WAITS
from twoheads.cli import twoheads


def help_of(*command):
    return CliRunner().invoke(twoheads, [*command, "--help"], terminal_width=200).output


def test_every_command_is_listed_once_with_a_whole_sentence():
    rows = [
        line.split(None, 1) for line in help_of().partition("Solving:")[2].splitlines() if line[:1] == " "
    ]
    assert sorted(name for name, _ in rows) == sorted(twoheads.commands)
    assert not [about for _, about in rows if about.endswith("...")]


def test_options_stand_under_headings_and_speak_of_their_own_command():
    before, _, after = help_of("solve").partition("Models:")
    assert "--budget" in before and "--base-url" in after
    assert f"broker or worker.  [default: {SOLVE_WAITS:g}]" in after
    assert "--bus URL" not in help_of("up")
