"""The profile page in Chromium. The file is named to stay out of ordinary runs: `make test ENVS=page`."""

import os
import shutil
from itertools import pairwise

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from ferrule import GraphBuilder, Session, layers
from ferrule.cli.flow import flow
from ferrule.cli.page import render

HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>$data\x1b"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
FLAGS += " --disable-component-update --window-size=1400,900"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Opens a graph's page, where layers named "other" are on a second backend. Any console error fails."""

    def open_page(graph, title="model"):
        session = Session(graph, backends=["reference"])
        timings, nodes = session.profile({"x": np.ones(4, np.float32)}, runs=1).timings(), flow(graph, session)
        for node in nodes:
            node.backend = "other" if node.name.startswith("other") else node.backend
        (tmp_path / "page.html").write_text(render(title, title, nodes, timings), "utf-8")
        browser.get((tmp_path / "page.html").as_uri())
        return timings

    yield open_page
    assert not browser.get_log("browser")


def residual_blocks(names):
    builder = GraphBuilder()
    x = first = builder.input("x", [4])
    for name in names:
        left = builder.add(layers.Activation("tanh"), x, name=f"{name} left")
        right = builder.add(layers.Multiplication(), x, first, name=f"{name} right")
        x = builder.add(layers.Minimum(), builder.add(layers.Addition(), left, right, name=name), x, name=f"{name} end")
    return builder.build({"y": x})


def each(browser, selector, expression):
    return browser.execute_script(
        f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
    )


def test_layers_have_their_times_and_their_backends_colour(browser, show):
    timings = show(residual_blocks(["block", "other"]))
    names = each(browser, ".node title", "e.textContent")
    colours = dict(zip(names, each(browser, ".node .bar", "getComputedStyle(e).fill"), strict=True))
    assert colours["block"] == colours["block left"] != colours["other"] == colours["other end"] != colours["x"]
    times = dict(zip(names, each(browser, ".node .time", "e.textContent"), strict=True))
    for timing in timings[:4]:
        assert float(times[timing.name].removesuffix(" ms")) == pytest.approx(timing.seconds * 1e3, abs=6e-4)
    assert len(each(browser, "#graph path:not(.chosen)", "1")) == 14


def test_names_stay_text(browser, show):
    show(residual_blocks([HOSTILE]), title=HOSTILE)
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert browser.title.startswith(shown)
    assert shown in browser.find_element(By.ID, "details").text
    assert shown in each(browser, ".node title", "e.textContent")
    assert each(browser, "img, script", "e.tagName") == ["SCRIPT"] * 2


def test_one_of_two_thousand_layers_can_be_found(browser, show):
    show(residual_blocks([f"block_{number}_" for number in range(500)]))
    boxes = sorted(each(browser, ".node .box", "(r => [r.top, r.left, r.right])(e.getBoundingClientRect())"))
    assert len(boxes) == 2002
    assert all(a[0] < b[0] or a[2] < b[1] for a, b in pairwise(boxes))
    assert max(right for _, _, right in boxes) - min(left for _, left, _ in boxes) < 700
    browser.find_element(By.ID, "filter").send_keys("_377_ left")
    [row] = browser.find_elements(By.CSS_SELECTOR, "#rows tr:not([hidden])")
    browser.find_element(By.ID, "smaller").click()
    row.click()
    [(name, top)] = each(browser, ".node.chosen", "[e.lastChild.textContent, e.getBoundingClientRect().top]")
    assert name == "block_377_ left"
    assert 100 < top < 700
    assert name in browser.find_element(By.ID, "details").text
