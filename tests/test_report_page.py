"""The report's page in a headless browser. The tests skip unless Chromium and chromedriver are on the path."""

import os
import shutil
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

import goalward as gw

MARKUP_NAME = '</script><img src=x onerror="document.title=1">{a} $x^$ &amp;'
WINDOW_WIDTH = 1300
WINDOW_HEIGHT = 1000
TIMEOUT_SECONDS = 10
BROWSER_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--window-size={WINDOW_WIDTH},{WINDOW_HEIGHT}",
)


class ReportPage:
    """A page object for reports that are saved to `path`."""

    def __init__(self, browser, path):
        self.browser = browser
        self._path = path

    def open_report(self, report):
        report.save(self._path)
        self.browser.get(self._path.as_uri())

    def find_element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def find_elements(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def evaluate_expression(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def wait_until(self, predicate):
        WebDriverWait(self.browser, TIMEOUT_SECONDS, poll_frequency=0.05).until(lambda _: predicate())

    def wait_for_animation_frames(self):
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def get_time(self):
        return float(self.find_element("#time").get_property("value"))

    def set_time(self, seconds):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.browser.execute_script(script, self.find_element("#time"), seconds)

    def sum_canvas_pixels(self, selector):
        script = """const [canvas] = arguments;
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return data.reduce((sum, value) => sum + value);"""
        return self.browser.execute_script(script, self.find_element(selector))


@pytest.fixture(scope="module")
def browser():
    driver_path = shutil.which("chromedriver")
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not (driver_path and browser_path):
        assert not os.environ.get("GOALWARD_NEEDS_BROWSER")
        pytest.skip("requires Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in BROWSER_FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    """A `ReportPage`. Any console error, such as a blocked request, fails the test."""
    yield ReportPage(browser, tmp_path / "report.html")
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture(scope="module")
def report(scene, simulation):
    return gw.report(simulation.tracks, scene, labels=simulation.legs)


def test_map_is_redrawn_when_window_height_changes(page, report):
    page.open_report(report)
    canvas = page.find_element("#backdrop")
    initial_height = canvas.get_property("height")
    page.browser.set_window_size(WINDOW_WIDTH, 750)
    try:
        page.wait_until(lambda: canvas.get_property("height") < initial_height)
        assert canvas.get_property("height") == canvas.get_property("clientHeight")
    finally:
        page.browser.set_window_size(WINDOW_WIDTH, WINDOW_HEIGHT)


def test_bars_show_belief_of_selected_track_and_time(page, report, scene, simulation):
    page.open_report(report)
    Select(page.find_element("#track")).select_by_visible_text("agent7")
    page.set_time(4.01)

    belief = gw.infer_goals(scene, simulation.tracks).filter(id="agent7", t=4.0).row(0, named=True)
    expected_percentages = {name: 100 * belief[f"p_{name}"] for name in (*scene.names, "other")}
    bar_texts = [bar.text.split("\n") for bar in page.find_elements(".bar")]
    percentages = {name: int(percentage.removesuffix("%")) for name, percentage in bar_texts}
    assert percentages == pytest.approx(expected_percentages, abs=1)
    for selector in ("#backdrop", "#map", "#timeline"):
        assert page.sum_canvas_pixels(selector) > 0


def test_forecast_is_decoded_for_selected_track_and_time(page, report, simulation):
    page.open_report(report)
    Select(page.find_element("#track")).select_by_visible_text("agent7")
    page.set_time(4.01)

    forecasts = report.content.forecasts
    queries = simulation.tracks.to_table()[forecasts.rows].with_row_index()
    expected_index = queries.filter(pl.col("id") == "agent7", pl.col("t") <= 4.01)["index"][-1]
    assert page.evaluate_expression("findForecast(selection.trackIndex, selection.time)") == expected_index

    # The page's coordinates have another origin, so both sides are compared as displacements.
    position = np.array(page.evaluate_expression(f"getForecastPosition({expected_index}, 2, 7)"))
    start_position = page.evaluate_expression(f"getPoint(forecasts.positions, {expected_index})")
    expected_displacement = forecasts.paths[expected_index, 2, 7] - queries.select("x", "y").row(expected_index)
    assert position - start_position == pytest.approx(expected_displacement, abs=1e-3)


def test_play_button_starts_and_pauses_playback(page, report):
    page.open_report(report)
    page.set_time(0)
    initial_pixel_sum = page.sum_canvas_pixels("#map")
    play_button = page.find_element("#play")
    play_button.click()
    page.wait_until(lambda: page.get_time() >= 0.3)
    play_button.click()

    paused_time = page.get_time()
    page.wait_for_animation_frames()
    assert page.get_time() == paused_time
    assert play_button.text == "Play"
    assert page.sum_canvas_pixels("#map") != initial_pixel_sum


def test_tables_show_visit_counts_flows_and_scores(page, report, scene, simulation):
    page.open_report(report)
    visits = report.to_table()
    goal_name, visit_count, *_ = page.find_element("#goals tbody tr").text.split()
    assert goal_name == "entrance"
    assert int(visit_count) == len(visits.filter(goal="entrance"))

    transitions = Counter()
    for track_visits in visits.partition_by("id"):
        transitions.update(pairwise(track_visits["goal"]))
    expected_counts = [transitions[origin, destination] for origin in scene.names for destination in scene.names]
    flow_counts = [int(cell.text or 0) for cell in page.find_elements("#flows td:not(.name)")]
    assert flow_counts == expected_counts
    assert sum(flow_counts) > 20

    brier = gw.evaluate_goals(gw.infer_goals(scene, simulation.tracks), simulation.legs).brier
    assert f"{brier:.3f}" in page.find_element("#calibration p").text


def test_clicking_visit_selects_its_track_and_time(page, report):
    page.open_report(report)
    page.find_element("#next-visits").click()
    page.find_element("#visits tbody tr").click()
    expected_visit = report.to_table().row(12, named=True)  # the first row of the second page
    assert Select(page.find_element("#track")).first_selected_option.text == expected_visit["id"]
    assert page.get_time() == pytest.approx(expected_visit["t_start"], abs=1e-4)


def test_search_selects_track_and_filter_lists_its_visits(page, report):
    page.open_report(report)
    page.find_element("#filter-visits").click()
    page.find_element("#search").send_keys("NT17")
    assert [option.text for option in page.find_elements("#track option")] == ["agent17"]
    listed_visits = [tuple(row.text.split()[:2]) for row in page.find_elements("#visits tbody tr")]
    assert listed_visits == report.to_table().filter(id="agent17").select("id", "goal").rows()


def test_markup_in_names_is_escaped(page, scene, simulation, tmp_path):
    tracks = simulation.tracks.to_table().with_columns(id=MARKUP_NAME + pl.col("id"))
    renamed_scene = scene.with_goals([*scene.goals[1:], gw.Goal.at(MARKUP_NAME, (1, 2), 0.7)])
    report = gw.report(tracks, renamed_scene, title=MARKUP_NAME)
    page.open_report(report)
    assert page.browser.title == MARKUP_NAME
    assert page.find_element("h1").text == MARKUP_NAME
    assert page.find_element("#track option").get_property("textContent") == MARKUP_NAME + "agent1"
    assert MARKUP_NAME in page.find_element("#goals").get_property("textContent")
    assert page.find_elements("img") == []
    report.save(tmp_path / "figure.svg")
    assert "<img" not in (tmp_path / "figure.svg").read_text()


def test_goals_are_discovered_without_scene(page, simulation):
    page.open_report(gw.report(simulation.tracks))
    assert page.find_element("#goals h2").text == "Places found in the tracks"
    assert page.find_element("#bars").text


def test_beliefs_are_hidden_without_times(page, simulation):
    page.open_report(gw.report(simulation.tracks.to_table().drop("t").head(1)))
    assert not page.find_element("#belief").is_displayed()


def test_occupancy_map_is_embedded(page, simulation):
    blocked = np.zeros((140, 220), bool)
    blocked[60:80, 100:120] = True
    page.open_report(gw.report(simulation.tracks.select(["agent1"]), gw.Scene(map=gw.OccupancyMap(blocked, 0.1))))
    assert page.evaluate_expression("[occupancyImage.naturalHeight, occupancyImage.naturalWidth]") == [140, 220]


def test_large_recording_is_subsampled(page, report, simulation, monkeypatch):
    monkeypatch.setattr("goalward.reports.payload.MAX_SAMPLES", 1000)
    page.open_report(report)
    assert "draws one sample in" in page.find_element("#notes").text
    assert f"{len(simulation.tracks.t):,} samples" in page.find_element("#summary").text
    endpoint_count = 2 * len(simulation.tracks)
    assert page.evaluate_expression("tracks.times.length") <= 1000 + endpoint_count
