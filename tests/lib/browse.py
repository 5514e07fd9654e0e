#!/usr/bin/python3
"""browse.py [SCREENSHOT-FOLDER]: uses the pages in the current folder in headless Chromium, with
mouse and keyboard. Prints "ok NAME", or the failure, for each check."""

import os
import re
import shutil
import sys
import traceback
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

options = webdriver.ChromeOptions()
for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
             "disable-background-networking", "disable-component-update",
             f"user-data-dir={Path('.browser').resolve()}", *["no-sandbox"] * (os.geteuid() == 0)):
    options.add_argument("--" + flag)
options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def visit(page, width=1280, height=800):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get("about:blank")
    browser.get(f"file://{Path.cwd()}/{page}")


def every(selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def one(selector, text=""):
    found = browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".find(e => (e.title || e.textContent).includes(arguments[1]))", selector, text)
    assert found, f"no {selector} has {text}"
    return found


def texts(selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)


def until(condition):
    WebDriverWait(browser, 60, 0.05).until(lambda _: condition())


def in_view(element):
    return browser.execute_script(
        "const box = arguments[0].getBoundingClientRect();"
        "return box.height > 0 && box.top >= document.querySelector('nav').offsetHeight - 1"
        " && box.bottom <= innerHeight + 1", element)


def click(element):
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    element.click()


def press(*keys):
    ActionChains(browser).send_keys(*keys).perform()


def clear_search():
    ActionChains(browser).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).perform()
    press(Keys.BACKSPACE)


def matches():
    return texts("#matches")[0]


def focused():
    return browser.switch_to.active_element


def shoot(name):
    if len(sys.argv) > 1:
        browser.save_screenshot(f"{sys.argv[1]}/{name}.png")


def check_search_shows_one_thread_of_a_group():
    visit("throng.html")
    shoot("top")
    press("/", "z-worker-1234")
    assert re.fullmatch(r"1 of 2,0\d\d threads", matches()), matches()
    heading = one(".threads details:not([hidden]) summary")
    assert re.match(r'"z-worker-1234" \(tid \d+\), of 50 threads', heading.text), heading.text
    assert in_view(heading) and "Throng.rest" in one("details[open] pre").text
    assert all(card.is_displayed() for card in every(".card"))
    shoot("search")
    clear_search()
    assert re.fullmatch(r"2,0\d\d threads", matches()) and len(every("details[open]")) == 1


def check_search_looks_in_findings_and_highlights_every_group():
    visit("throng.html")
    click(one("summary .condition", "deadlocked"))
    press("/", "wait for each other")
    assert matches().endswith(", 1 finding") and in_view(one(".card.match"))
    clear_search()
    press("Throng.rest(")
    assert matches().startswith("2,000 of ")
    last = every(".threads details:not([hidden])")[39]
    press(*[Keys.ENTER] * 39)
    assert in_view(last.find_element(By.TAG_NAME, "summary"))
    until(lambda: browser.execute_script(
        "return [...CSS.highlights.get('match')].some(r => arguments[0].contains(r.startContainer))", last))
    clear_search()
    assert len(every("details[open]")) == 1 and "deadlocked" in texts("details[open] summary")[0]


def check_address_is_followed_in_an_open_tab():
    visit("throng.html")
    browser.execute_script("location.hash = 'search=a+b.partition'")
    until(lambda: matches().startswith("2 of "))
    assert one("#search").get_attribute("value") == "a+b.partition"


def check_name_leads_to_its_stack_and_back():
    visit("throng.html")
    link = one(".card a", "consumer-1")
    link.click()
    until(lambda: every("details[open]"))
    heading = one("details[open] summary")
    assert "consumer-1" in heading.text and in_view(heading)
    heading.find_element(By.CLASS_NAME, "copy").click()
    assert len(every("details[open]")) == 1
    browser.back()
    until(lambda: in_view(link))
    area = browser.execute_script("return document.body.appendChild(document.createElement('textarea'))")
    area.send_keys(Keys.CONTROL, "v")
    pasted = area.get_attribute("value")
    assert re.match(r'"com.example.*consumer-1" \(tid .*\n(.*\n)*    Throng.cross', pasted), pasted


def check_zoom_keeps_the_frame_and_its_callers_in_view():
    visit("throng.html")
    click(one("[name=fold]"))
    box = one(".graph div", "Throng.cross")
    assert box.size["width"] >= 40
    click(box)
    assert focused().get_attribute("title") == "Throng.cross\n2 threads" and in_view(focused())
    assert focused().size["width"] > 1000 and one(".graph div", "Thread.run").size["width"] > 1000
    shoot("zoom")
    press(Keys.ARROW_UP)
    assert "lambda" in focused().get_attribute("title") and in_view(focused())
    press(Keys.ESCAPE)
    assert re.match(r"2,0\d\d threads", focused().get_attribute("title")) and in_view(focused())


def check_tab_reaches_the_diagram_and_the_graph():
    visit("throng.html")
    reached = []
    while len(reached) < 80 and "graph" not in reached:
        press(Keys.TAB)
        reached.append(browser.execute_script("return document.activeElement.closest('div')?.parentNode"
                                              "?.className ?? ''"))
    assert "waits" in reached and reached[-1] == "graph", reached
    press(Keys.ARROW_DOWN, Keys.ENTER)
    assert "Thread.run" in focused().get_attribute("title")
    shoot("graphs")
    one(".diagrams a", "heir").send_keys(Keys.ENTER)
    until(lambda: every("details[open]"))
    assert "heir" in one("details[open] summary").text


def check_diagram_agrees_with_the_findings():
    for page in ("throng.html", "selected.html"):
        visit(page)
        assert sorted(name[-11:] for name in texts(".cycle text:first-of-type")) == ['consumer-0"', 'consumer-1"']
        assert "held by a thread that has ended" in texts(".diagrams text")


def check_pages_fit_a_phone():
    for page in ("throng", "heap", "info", "compare"):
        visit(f"{page}.html", 390)
        shoot(f"phone-{page}")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390, page
    visit("throng.html", 390)
    press("/", "z")
    assert one("#search").size["width"] > 200
    legend, heading = one(".legend span").rect, one(".threads h2").rect
    assert legend["y"] + legend["height"] <= heading["y"]


def check_hostile_names_stay_text_in_a_page_of_two_processes():
    visit("two.html")
    assert (browser.title, len(every("article"))) == ("corestack", 2)
    assert not every("img, link, iframe, [src], [href]:not([href^='#'])")
    click(one(".card a", "</script><!--<script>"))
    until(lambda: every("details[open]"))
    assert "<img src=x>&amp;" in one("article + article details[open] summary").text


def check_heap_picture_zooms():
    visit("heap.html")
    box = one(".graph div", "Leaking$Registry")
    assert box.size["width"] < 900
    click(box)
    assert "Leaking$Registry" in focused().get_attribute("title") and focused().size["width"] > 1000
    shoot("heap")


def check_comparison_can_be_searched():
    visit("compare.html")
    press("/", "heir")
    assert matches().startswith("1 of ") and "heir" in one(".current summary").text
    visit("info.html")
    shoot("info")


try:
    for name, check in [item for item in globals().items() if item[0].startswith("check_")]:
        try:
            check()
            errors = browser.get_log("browser")
            assert not errors, errors
            print("ok", name[len("check_"):])
        except Exception:
            print("failed", name, traceback.format_exc())
finally:
    browser.quit()
