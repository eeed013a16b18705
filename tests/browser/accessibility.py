"""Runs axe-core on a page."""

from pathlib import Path

from playwright.sync_api import Page

_AXE = Path(__file__).resolve().parents[2] / "kcpp_ui" / "node_modules" / "axe-core" / "axe.min.js"
_FINDINGS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""


def check_accessibility(page: Page) -> None:
    """Fails on any serious or critical finding in what the page shows now."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_AXE.read_text(encoding="utf-8"))
    findings = page.evaluate(_FINDINGS)
    assert not findings, "\n".join(findings)
