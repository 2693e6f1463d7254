"""The report in headless Chromium."""

import json
import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import seqclust as sc

INJECTION_STRINGS = ["<script>window.ran=1</script>", "</script><img/src=x>", "$x$", "=1+1", "{{7*7}}&amp;"]
OFFLINE_FLAGS = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    executable, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (executable and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = executable
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [
        "--headless",
        "--disable-gpu",
        "--window-size=1200,1000",
        *OFFLINE_FLAGS.split(),
        *["--no-sandbox"] * is_root,
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def open_report(browser, tmp_path):
    """Open the report of a run. By the end of the test it must have logged nothing, and requested only itself."""
    url = (tmp_path / "report.html").as_uri()

    def run_and_open(data, **options):
        sc.run(data, tmp_path, **options)
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get(url)

    yield run_and_open
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert requests - {"data:,"} == {url}


def get_text(browser, element_id):
    return browser.find_element(By.ID, element_id).text


def get_column_texts(browser, column_number):
    return [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, f"#clusters td:nth-child({column_number})")]


def test_search_sort_and_zoom(browser, open_report, rng):
    groups = np.repeat([0, 1, 2], [120, 9, 71])
    open_report(sc.Table(rng.normal(size=(200, 2)) + 30 * groups[:, None], [f"item{i:03}" for i in range(200)]), k=3)
    assert get_column_texts(browser, 3) == ["120", "71", "9"]
    by_size = browser.find_element(By.XPATH, "//th/button[.='Size']")
    by_size.click()
    assert get_column_texts(browser, 3) == ["9", "71", "120"]
    by_size.click()
    assert get_column_texts(browser, 3) == ["120", "71", "9"]

    browser.execute_script("scrollTo(0, 0)")
    assert get_text(browser, "rows") == "Leaves 1 to 200 of 200"
    browser.find_element(By.ID, "zoom-in").click()
    assert get_text(browser, "rows") == "Leaves 51 to 150 of 200"

    search = browser.find_element(By.ID, "search")
    search.send_keys("ITEM12", Keys.ENTER)
    assert get_text(browser, "search-status").startswith("2 of 10")
    search.send_keys("3")
    assert (get_text(browser, "search-status"), get_column_texts(browser, 3)) == ("item123 · cluster 2", ["9"])
    first, last = map(int, get_text(browser, "rows").split()[1:4:2])
    assert first <= browser.execute_script("return data.tree.rows[123]") + 1 <= last < first + 40
    search.send_keys("x")
    assert get_text(browser, "search-status") == "No id matches."

    for name in ("tree", "heatmap", "ordination", "histogram"):
        pixels = f"new Uint32Array(getElement('{name}').getContext('2d').getImageData(0, 0, 999, 999).data.buffer)"
        is_first_color = "(abgr) => abgr >>> 24 > 150 && (abgr & 255) < 9 && Math.abs((abgr >> 16 & 255) - 0xb2) < 9"
        assert browser.execute_script(f"return {pixels}.some({is_first_color})"), name


def test_ids_labels_and_columns_are_escaped(browser, open_report):
    open_report(sc.Table(np.diag([1, 2, 3, 4, 5]), INJECTION_STRINGS, INJECTION_STRINGS), k=5, labels=INJECTION_STRINGS)
    assert sorted(get_column_texts(browser, 2)) == sorted(get_column_texts(browser, 5)) == sorted(INJECTION_STRINGS)
    assert all(name in get_text(browser, "methods") for name in INJECTION_STRINGS)
    assert {cell.get_attribute("title") for cell in browser.find_elements(By.CSS_SELECTOR, "[title]")} == set(
        INJECTION_STRINGS
    )
    browser.find_element(By.ID, "search").send_keys("<img")
    assert get_text(browser, "search-status").startswith(INJECTION_STRINGS[1])
    assert browser.execute_script("return [window.ran, document.images.length, document.scripts.length]") == [
        None,
        0,
        2,
    ]


def test_one_item(browser, open_report):
    open_report({"alone": "MKWVTF"})
    assert (get_column_texts(browser, 2), get_column_texts(browser, 4)) == (["alone"], ["\N{EN DASH}"])
