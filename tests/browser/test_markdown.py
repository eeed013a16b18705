"""Model output is drawn as Markdown and can do nothing else."""

import pytest
from playwright.sync_api import expect

# A name that can never resolve, should a check here fail.
ELSEWHERE = "https://elsewhere.invalid"

SELECT_FIRST_WORD = """element => {
    const text = document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode();
    getSelection().setBaseAndExtent(text, 0, text, text.data.indexOf(" "));
}"""

COUNT_CHANGES = """element => {
    window.changes = 0;
    const everything = { subtree: true, childList: true, characterData: true, attributes: true };
    new MutationObserver(() => window.changes++).observe(element, everything);
}"""


def test_common_markdown(chat):
    chat.have_model_say("## Title\n\n**bold** *slant* `a<b`\nnext line\n\n3. three\n4. four\n   - inner\n\n> quoted")
    text = chat.reply_text
    expect(text.get_by_role("heading", level=2)).to_have_text("Title")
    expect(text.locator("strong, em, code")).to_have_text(["bold", "slant", "a<b"])
    expect(text.locator("br")).to_have_count(1)
    expect(text.locator("ol")).to_have_attribute("start", "3")
    expect(text.locator("ol ul li")).to_have_text("inner")
    expect(text.locator("blockquote")).to_have_text("quoted")


def test_table_keeps_its_alignment(chat):
    chat.have_model_say("| a | b | c |\n|:--|:-:|--:|\n| 1 | 2 | 3 |")
    cells = chat.reply_text.get_by_role("cell")
    expect(cells).to_have_text(["1", "2", "3"])
    assert cells.evaluate_all("all => all.map(cell => getComputedStyle(cell).textAlign)") == ["left", "center", "right"]


@pytest.mark.parametrize("secure_context", [True, False])
def test_code_block_is_copied_exactly(chat, secure_context):
    code = 'if a < b:\n    print("&amp;")'
    chat.have_model_say(f"```python\n{code}\n```")
    expect(chat.reply_text.locator(".code-language")).to_have_text("python")
    chat.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    chat.page.evaluate("navigator.clipboard.writeText('something else')")
    if not secure_context:
        chat.page.evaluate("delete Navigator.prototype.clipboard")

    chat.button("Copy code").click()
    expect(chat.button("Copied")).to_be_visible()
    chat.box.press("ControlOrMeta+v")
    expect(chat.box).to_have_value(code)


def test_finished_block_is_not_redrawn(chat, stream):
    stream.write("Done **here**.\n\nStill")
    first = chat.reply_text.locator("p").first
    first.evaluate(COUNT_CHANGES)
    element = first.element_handle()
    stream.write(" going.\n\n- and more")
    stream.finish()
    assert element.evaluate("element => element.isConnected")
    assert chat.page.evaluate("changes") == 0


@pytest.mark.parametrize(
    ("start", "selector"),
    [("Chosen words.\n\nAnd", "p"), ("Chosen words", "p"), ("- Chosen words", "li"), ("```\nChosen words", "code")],
    ids=["finished paragraph", "growing paragraph", "growing list", "growing code"],
)
def test_selection_survives_new_text(chat, stream, start, selector):
    stream.write(start)
    chat.reply_text.locator(selector).first.evaluate(SELECT_FIRST_WORD)
    stream.write(" and **more**")
    stream.finish()
    assert chat.page.evaluate("getSelection().toString()") == "Chosen"


def test_html_stays_text(chat):
    html = (
        "<script>window.ran = true</script>"
        "<img src=x onerror='window.ran = true'>"
        "<iframe src=/v1/models></iframe><style>body { display: none }</style>"
        "<form><input autofocus onfocus='window.ran = true'></form>"
    )
    chat.have_model_say(html)
    expect(chat.reply_text).to_have_text(html)
    expect(chat.user_messages).to_contain_text(html)
    expect(chat.log.locator("script, img, iframe, style, form, input")).to_have_count(0)
    assert chat.page.evaluate("window.ran") is None


def test_code_language_stays_text(chat):
    chat.have_model_say('```"><img/src=x>\ncode\n```')
    expect(chat.reply_text.locator(".code-language")).to_have_text('"><img/src=x>')
    expect(chat.log.locator("img")).to_have_count(0)


def test_only_web_and_mail_addresses_become_links(chat):
    unsafe = ["javascript:alert(1)", "JaVa&#115;cript:alert(1)", "data:text/html,x", "file:///x", "/api/extra/abort"]
    safe = [f"{ELSEWHERE}/page", "mailto:someone@elsewhere.invalid"]
    chat.have_model_say("\n\n".join(f"[link]({address})" for address in unsafe + safe) + ".")
    links = chat.reply_text.locator("a").evaluate_all("all => all.map(link => [link.href, link.target, link.rel])")
    assert links == [[address, "_blank", "noopener noreferrer"] for address in safe]


def test_images_become_links_and_are_not_loaded(chat):
    chat.have_model_say(f"![a cat]({ELSEWHERE}/cat.png) [![badge]({ELSEWHERE}/badge.png)]({ELSEWHERE}/home).")
    links = chat.reply_text.locator("a").evaluate_all("all => all.map(link => [link.textContent, link.href])")
    assert links == [["Image: a cat", f"{ELSEWHERE}/cat.png"], ["Image: badge", f"{ELSEWHERE}/home"]]
    expect(chat.log.locator("img")).to_have_count(0)


def test_images_load_once_the_user_allows_them(open_stored):
    chat = open_stored("Show me", f"![a cat]({ELSEWHERE}/cat.svg)")
    picture = "<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>"
    chat.page.route(f"{ELSEWHERE}/**", lambda route: route.fulfill(body=picture, content_type="image/svg+xml"))
    chat.choose("Preferences and backup", "Preferences")
    assert chat.faults == []
    chat.page.get_by_role("switch", name="Show images from other sites").click()
    expect(chat.reply.get_by_role("img", name="a cat")).to_have_js_property("naturalWidth", 7)
    assert set(chat.faults) == {f"left the origin: {ELSEWHERE}/cat.svg"}
    chat.faults.clear()


def test_code_is_highlighted_and_stays_text(open_stored):
    code = 'def f():\n    return "<b>"'
    chat = open_stored("Code", f"```python\n{code}\n```\n\n```unheard-of\ndef g\n```")
    expect(chat.reply.locator(".hljs-keyword")).to_have_text(["def", "return"])
    expect(chat.reply.locator("pre")).to_have_text([code, "def g"])


def test_maths_is_typeset_and_prices_are_not(open_stored):
    formulas = [r"$a_1*b_2*c$", r"\(\alpha\)", "$$\nx\n- y\n$$", r"\[ \color{red}\begin{matrix}1&2\end{matrix} \]"]
    plain = ["From $5 to $10, or 3$ and 4$.", "`$x$`", r"\[sic\]", r"$\unheardof{x}$", r"$\href{javascript:x}{y}$"]
    chat = open_stored("Maths", "\n\n".join(formulas + plain))
    expect(chat.reply.locator("math")).to_have_count(len(formulas))
    expect(chat.reply.locator("math[display=block]")).to_have_count(2)
    expect(chat.reply.locator("em, li, [href]")).to_have_count(0)
    expect(chat.reply_text).to_contain_text(r"From $5 to $10, or 3$ and 4$. $x$ [sic] \unheardof{x}")
