"""The exported page, in one headless browser."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from exported import NAMES, NETWORKS, missing, need, network

import moby_rnn
from moby_rnn.models.rbm.gibbs import reconstruct

BROWSERS = "chromium", "chromium-browser", "google-chrome", "chrome"
PROMPT = (
    " Call me  Ishmael, e\u0301\u00a0🐳\ufe0f</script><!--straße\n\nso\u00adft 中 of ² \n"
    "the\n文\n文 whale. Some"
)


@pytest.fixture(scope="module")
def tab():
    api = need("playwright.sync_api")
    path = os.environ.get("MOBY_RNN_BROWSER") or next(filter(None, map(shutil.which, BROWSERS)), "")
    if not path:
        missing("Chromium, on PATH or named by MOBY_RNN_BROWSER")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Open a model's page. Any error in it, or request from it, fails the test."""
    faults, path = [], tmp_path / "page.html"
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.url == path.as_uri() or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(model, title="whale"):
        model.export(path, title)
        tab.goto(path.as_uri())
        return settled(tab)

    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def settled(page):
    page.wait_for_selector("#text[aria-busy=false]", state="attached")
    return page


def enter(page, prompt):
    page.fill("#prompt", prompt)
    return settled(page)


def text_of(page):
    return page.text_content("#text").replace("↵\n", "\n")


def bars_of(page):
    return page.eval_on_selector_all(
        "#bars button",
        "all => all.map(bar => [+bar.value, parseFloat(bar.querySelector('.fill').style.width)])",
    )


def assert_bars(page, model, text):
    probs, bars = model.next_probs(text), np.array(bars_of(page))
    np.testing.assert_allclose(bars[:, 1] / 100, probs[bars[:, 0].astype(int)], atol=1e-4)
    np.testing.assert_allclose(bars[:, 1] / 100, np.sort(probs)[::-1][:10], atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_page_gives_our_probabilities(show, name):
    model = network(name)
    alphabet, predictor = model._trained.alphabet, model._trained.predictor
    page = enter(enter(show(model), PROMPT[:20] + " and an edit"), PROMPT)
    assert text_of(page) == model.normalise(PROMPT)
    assert_bars(page, model, PROMPT)

    theirs = np.array(page.evaluate("reading.steps.map(step => step.bits)")) * -np.log(2)
    np.testing.assert_allclose(theirs, model.log_probs(PROMPT), rtol=0, atol=1e-4)
    bits = -model.log_probs(PROMPT).mean() / np.log(2)
    assert float(page.text_content("#figures").split()[0]) == pytest.approx(bits, abs=0.006)

    steps = "reading.steps.filter(step => step.read)"
    ids = np.array(page.evaluate(f"{steps}.map(step => step.id)"))[:, None]
    inputs = alphabet.inputs(np.vstack([[len(alphabet)], ids]))
    ours = predictor.predict(inputs, predictor.new_state(1))[0][:, 0]
    theirs = page.evaluate(f"{steps}.map(step => [...predict(network.head(step.state))])")
    np.testing.assert_allclose(theirs, ours[1:], rtol=0, atol=1e-4)

    assert page.is_visible("#guesses") == ("rbm" in model.info()["model"])
    if page.is_visible("#guesses"):
        back = reconstruct(predictor, inputs[:-1], ids, predictor.new_state(1))[0][:, 0]
        for key, scores in ("predicted", ours[:-1]), ("reconstructed", back):
            guesses = scores.argmax(axis=1)
            assert page.evaluate(f"{steps}.map(step => step.{key})") == guesses.tolist()
            right = float(page.text_content(f"#right-{key}")[:-1])
            assert right == pytest.approx(100 * np.mean(guesses == ids[:, 0]), abs=0.51)


def test_writing_stopping_and_taking_by_keyboard(show):
    model = network("lstm")
    page = enter(show(model), "Call me")
    page.focus("#temperature")
    page.keyboard.press("Home")
    assert page.text_content("#degrees") == "0.00"
    page.press("#prompt", "Enter")
    page.wait_for_selector("#text span:nth-child(20)", state="attached")
    page.keyboard.press("Escape")
    written = text_of(settled(page))
    assert 20 <= len(written) < 400
    assert written == model.generate("Call me", length=len(written) - 7, temperature=0)

    taken = model.symbols[bars_of(page)[2][0]]
    page.press("#bars button:nth-child(3)", "Enter")
    assert text_of(settled(page)) == written + taken
    assert page.evaluate("document.activeElement === $('bars').children[2]")

    page.press("#temperature", "End")
    page.click("#write")
    page.wait_for_selector(f"#text span:nth-child({len(written) + 30})", state="attached")
    page.click("#stop")
    drawn = text_of(settled(page))[7:]
    assert len(set(written[7:])) < len(set(drawn)) and len(drawn) < 500

    page.press("#prompt", "d")  # typing drops what was written
    assert text_of(settled(page)) == "CALL MED"
    taken = model.symbols[bars_of(page)[1][0]]
    page.click("#bars button:nth-child(2)")
    assert page.input_value("#prompt") == "Call med" + taken
    assert_bars(settled(page), model, "Call med" + taken)


def test_draws_follow_the_tempered_probabilities(show):
    counts = show(network("rnn")).evaluate(
        """() => {
            const counts = [0, 0, 0], logProbs = Float64Array.from([0.6, 0.1, 0.3], Math.log);
            for (let n = 0; n < 46000; n++) counts[draw(logProbs, 0.5)]++;
            return counts;
        }"""
    )
    np.testing.assert_allclose(counts, [36000, 1000, 9000], atol=600)  # 7 standard deviations


def test_colours_show_surprise_or_a_unit(show):
    model, text = network("verbatim stack"), "Call me Ishmael"
    page, predictor = enter(show(model), text), model._trained.predictor

    def opacities():
        colours = "all => all.map(span => getComputedStyle(span).backgroundColor)"
        found = page.eval_on_selector_all("#text span", colours)
        return np.array([float(colour[:-1].split(",")[3]) for colour in found]) / 0.7

    bits = -model.log_probs(text) / np.log(2)
    np.testing.assert_allclose(opacities(), np.minimum(bits / 8, 1), atol=0.01)
    page.fill("#unit", "5")
    ids = model._trained.alphabet.encode(text)[:, None].astype(np.int32)
    inputs = np.vstack([[predictor.start], ids[:-1]])
    hidden = reconstruct(predictor, inputs, ids, predictor.new_state(1))[1]
    np.testing.assert_allclose(opacities(), hidden[:, 5], atol=0.01)


def test_a_list_offers_items_that_it_does_not_have(show):
    letters = "abcdefghijklmnopqrstuvwxyz"
    names = [f"🐳{a}{b}" for a in letters for b in letters if (ord(a) + ord(b)) % 4]
    model = moby_rnn.train(
        "\n".join(names), model="gru", alphabet="verbatim", lines=True, context_size=8, epochs=20
    )
    page = enter(show(model), "🐳")
    page.click("#invent")
    items = settled(page).locator("#items button").all_text_contents()
    assert len(set(items)) == 12
    assert all(item.startswith("🐳") and item not in names for item in items)
    page.click("#items button >> nth=3")
    assert text_of(settled(page)) == items[3]

    page.press("#temperature", "Home")
    enter(page, names[0]).click("#invent")  # the likeliest way on is to end, and the list has that
    assert settled(page).text_content("#status").startswith("Found 0 of 12")


def test_markup_stays_text_and_fits_a_phone(show, tab):
    markup = "<img src=x onerror=alert(1)></title></script>$script" * 3
    model = network("list cd")._trained
    symbols = "\n</script!-" + "".join(map(chr, range(0x4E00, 0x4E00 + len(model.alphabet) - 11)))
    model = replace(model, alphabet=replace(model.alphabet, symbols=symbols))
    tab.set_viewport_size({"width": 340, "height": 700})
    page = enter(show(moby_rnn.Model(model), markup), markup + NAMES[:50].replace("\n", ""))
    assert page.title() == page.text_content("h1") == markup
    assert text_of(page).startswith(markup)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 340
