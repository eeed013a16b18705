"""The single file's launcher, and its estimate on each test model."""

import pytest

from tests.launcher.first_chat import drive_to_a_chat
from tests.launcher.measuring import estimated_and_measured
from tests.launcher.screen import virtual_display
from tests.support.real_models import fetched


def test_started_with_no_arguments_it_leads_to_a_chat(binary, tool, tmp_path):
    (home := tmp_path / "Zoë 家").mkdir()
    tool("Xvfb", "xvfb")
    tool("xdotool", "xdotool")
    with virtual_display() as display:
        drive_to_a_chat([binary], display, home, {})


@pytest.mark.parametrize(
    ("model", "context"),
    [
        ("135M-Instruct:Q8_0", 1024),
        ("135M-Instruct:Q8_0", 8192),
        ("360M-Instruct:Q8_0", 8192),
        ("1.7B-Instruct:F16", 2048),
    ],
)
def test_the_estimate_is_within_a_tenth_of_the_peak(model, context):
    estimated, measured = estimated_and_measured(fetched(f"hf:HuggingFaceTB/SmolLM2-{model}"), contextsize=context)
    print(f"estimated {estimated / 1e6:,.0f} MB, measured {measured / 1e6:,.0f} MB")
    assert estimated == pytest.approx(measured, rel=0.1)
