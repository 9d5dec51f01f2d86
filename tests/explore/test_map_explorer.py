"""The explorer of a map. Wired models and plain hooks are the oracles."""

from contextlib import ExitStack

import pytest
import tiny
import torch
from browsing import SCRIPT, failing, holding, serving, settle, visiting
from mapping import mapped
from playwright.sync_api import expect

from rolerules.explore.map_explorer import MapExplorer, MapRequest
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.reopening import reopened
from rolerules.support.wording import probability

pytestmark = pytest.mark.xdist_group("map page")
PROMPT = f"{SCRIPT} n0 c0 n1 c1 n0 is"


@pytest.fixture(scope="module")
def explorer(pointer_map):
    found, network = pointer_map
    with reopened(found.origin, network) as model:
        yield MapExplorer(found, model)


def leaders(answer):
    """Give the likeliest answers of the model and of the program, in each case that both have."""
    rows = answer["program"][1]
    found = {}
    for column, case in enumerate(answer["cases"], 1):
        if rows[1][column] != "–":
            chances = [float(row[column][:-1]) for row in rows]
            best = (max(range(n, len(rows), 2), key=chances.__getitem__) - n for n in (0, 1))
            found[case] = {rows[row][0].strip('" ') for row in best}
    return found


def test_the_program_and_the_model_agree_on_a_variable_and_on_several_sites(explorer):
    def patched(*sites, variable=""):
        edited = f"{SCRIPT} n2 c2 n3 c3 n3 is"
        request = MapRequest(prompt=PROMPT, edited=edited, sites=sites, variable=variable)
        return explorer.patch(request)

    answer = patched("layer 1, last", "layer 1, y", variable="slot_of_q")
    assert leaders(answer) == {
        "No patch": {"c0"},
        "Real patch": {"c3"},
        "Variable's patch": {"c1"},  # The pointer moves, but the city that it points to stays.
        "Edited prompt": {"c3"},
    }
    assert dict(answer["choices"]["slot_of_q"]) == {
        "a": f"{SCRIPT} n2 c2 n3 c3 n2 is",
        "b": f"{SCRIPT} n2 c2 n3 c3 n3 is",
    }
    assert leaders(patched("layer 0, x", "layer 1, y"))["Real patch"] == {"c2"}
    assert "No term of a formula here" in patched("layer 0, x", variable="slot_of_q")["about"]


def test_the_page_sets_a_variable_and_fits_a_formula(explorer, browser):
    with serving(explorer) as url, visiting(browser, url) as page:
        settle(page)
        expect(page.locator("[aria-pressed=true]")).to_be_in_viewport(ratio=1)
        page.locator("#edited").fill(PROMPT)
        page.locator("#prompt").fill(f"{PROMPT[:-5]}n1 is")
        expect(page.locator("#edited")).to_have_value(PROMPT)
        page.get_by_label("Set a variable").select_option("slot_of_q")
        expect(page.locator("[aria-pressed=true]")).to_have_attribute("data-site", "layer 1, last")
        page.get_by_label("Edit slot_of_q").select_option(label="b")
        expect(page.locator("#about")).to_contain_text("The edit does not change it")
        page.locator("#formula").fill(SCRIPT)
        page.keyboard.press("Enter")
        expect(page.locator("#fit-error")).to_contain_text(SCRIPT)
        page.locator("#formula").fill("word(q)")
        page.keyboard.press("Enter")
        expect(page.locator("#fitted")).to_contain_text("It is worse than the map's")
        page.get_by_label("Layer 0, x:").click(modifiers=["Shift"])
        expect(page.locator("#about")).to_contain_text("layer 1, the last token; layer 0, {x}")
        page.locator("#edited").fill("nonsense")
        expect(page.locator("#error")).to_contain_text("does not fit the template")


def test_the_page_keeps_quick_edits_retries_and_follows_its_address(explorer, browser):
    with serving(explorer) as url, visiting(browser, url, 1280) as page:
        for name in ("#prompt", "#edited"):
            settle(page)
            page.locator(name).fill(PROMPT)
        settle(page)
        first = page.url
        with holding(page, "patch"):
            page.get_by_label("Edit x").select_option(label="c2")
            expect(page.locator("#slots[inert], #result[inert]")).to_have_count(2)
        settle(page)
        with failing(page):
            page.get_by_label("Edit y").select_option(label="c3")
            expect(page.locator("#error")).to_contain_text("did not answer")
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_label("Edit y")).to_have_value(f"{SCRIPT} n0 c2 n1 c3 n0 is")
        page.goto(first)
        expect(page.get_by_label("Edit y")).to_have_value(PROMPT)


@torch.no_grad()
def test_heads_and_mlps_of_several_blocks_are_patched_as_by_plain_hooks(tmp_path, browser):
    model, tokenizer = network = tiny.model("llama"), tiny.tokenizer()
    slots = {SCRIPT: ["cat", "dog", "big hen"], "other": SCRIPT}
    prompts = {"template": f"{{{SCRIPT}}} saw {{other}} and", "slots": slots}
    options = {"parts": ["heads", "mlp"], "effects_only": True, "trials": 8}
    found = mapped(tmp_path, network, prompts=prompts, **options)
    texts = {"prompt": "cat saw dog and", "edited": "dog saw cat and"}
    blocks = model.model.layers
    columns = {blocks[1].self_attn.o_proj: slice(16, 24), blocks[2].mlp.down_proj: slice(None)}
    stored = {}

    def hook(module, given):
        own = given[0][0, -1, columns[module]]
        own[:] = stored.setdefault(module, own.clone())

    with ExitStack() as hooks:
        for module in columns:
            hooks.enter_context(module.register_forward_pre_hook(hook))
        for text in reversed(texts.values()):
            chances = model(torch.tensor([tokenizer.encode(text)])).logits[0, -1].softmax(0)
    with reopened(found.origin, network) as opened:
        explorer = MapExplorer(found, opened)
        answer = explorer.patch(MapRequest(**texts, sites=["head 1.2, last", "mlp 2, last"]))
        [(_, rows)] = answer["chances"]
        real = {row[0].strip('" '): row[2] for row in rows}
        assert real[tiny.WORDS[chances.argmax()]] == probability(float(chances.max()))
        longer = MapRequest(**texts | {"edited": "cat saw big hen and"}, sites=["layer 0, other"])
        answer = explorer.patch(longer)
        assert answer["cases"][1:3] == ["Real patch", "Last token's patch"]
        assert all(row[1] != row[2] == row[4] for row in answer["chances"][0][1][:1])
        with serving(explorer) as url, visiting(browser, url) as page:
            page.get_by_label("Head 1.2, last:").click()
            expect(page.locator("#about")).to_contain_text("head 1.2, the last token")
            expect(page.locator("#grids")).to_contain_text(SCRIPT)


def test_a_menu_offers_only_what_the_template_allows():
    places = [{"text": "Rome", "tongue": "Italian"}, {"text": "Pisa", "tongue": "Italian"}]
    slots = {"a": ["cat", "dog", "hen"], "b": "a", "c": ["{a}", "{b}"]}
    slots["city"] = [*places, {"text": "Lyon", "tongue": "French"}]
    task = read_prompts({"template": "{a} {b} {c} {city} {city.tongue} is", "slots": slots})
    menus = task.choices(*task.parse(*["cat dog cat Rome Italian is"] * 2))
    assert {slot: [word for word, _ in menu] for slot, menu in menus.items()} == {
        "a": ["cat", "hen"],
        "b": ["dog", "hen"],
        "c": ["cat", "dog"],
        "city": ["Rome", "Pisa"],
    }
