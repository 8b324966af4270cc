"""The example's web service, on loopback with several workers."""

import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import pytest

import psycat

EXAMPLE = Path(__file__).parents[1] / "examples" / "web_service"
pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """The address of a running service, and its folder."""
    pytest.importorskip("flask")
    pytest.importorskip("gunicorn")
    folder = tmp_path_factory.mktemp("service") / "term"
    runpy.run_path(str(EXAMPLE / "make_bank.py"))["make_folder"](folder)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "--workers=3", "--threads=2", "--preload"]
        command += [f"--bind=fd://{listener.fileno()}", "app:create_app()"]
        environment = os.environ | {"TERM_FOLDER": str(folder), "HOME": str(folder)}
        environment["PYTHONPATH"] = os.pathsep.join([str(EXAMPLE), *sys.path])
        server = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield address, folder
    finally:
        server.send_signal(signal.SIGINT)
        server.wait(60)


def stored(folder):
    record = psycat.ExposureRecord.open(
        folder / "term.db", psycat.ItemBank.load(folder / "bank.json")
    )
    return record, psycat.AdaptiveTest.stored(record)


def test_a_class_sits_the_test_while_an_item_is_retired(service):
    address, folder = service
    bank = psycat.ItemBank.load(folder / "bank.json")
    key = bank.metadata["key"]

    def sit(student):
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        browser, sent = urllib.request.build_opener(*handlers), {}

        def post(path, **form):
            with browser.open(address + path, urlencode(form).encode(), timeout=120) as reply:
                return reply.read().decode()

        page = post("/", student=f"S{student}")
        while found := re.search(r'name="item" value="(\w+)"', page):
            item = found[1]
            if student == 0 and len(sent) == 3:
                bank.with_standing(item, "retired", "flawed").save(folder / "bank.json")
            sent[item] = key[item] if student % 2 else "A"
            page = post("/test", item=item, choice=sent[item])
            if len(sent) % 5 == 0:
                page = post("/test", item=item, choice="D")  # the form again, and altered
        assert "Chance of mastery" in page
        return sent

    with ThreadPoolExecutor(5) as pool:
        sent = list(pool.map(sit, range(10)))
    record, tests = stored(folder)
    for student, choices in enumerate(sent):
        log = tests[f"S{student}"].log
        assert log.dropna(subset="choice").set_index("item")["choice"].to_dict() == choices
        assert log["on_trial"].sum() == 1
    assert (len(sent[0]), len(tests["S0"].answers)) == (14, 12)
    assert "retired" in tests["S0"].notes[0]
    assert record.uses.sum() == sum(len(test.log) for test in tests.values())
    assert record.uses[record.bank.in_use].max() <= 0.2 * record.begun + 1


def test_a_browser_goes_from_the_first_item_to_the_report(service, tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.support.wait import WebDriverWait

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "no-proxy-server"]
    flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"user-data-dir={tmp_path}"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):  # it will not start as root otherwise
        options.add_argument(f"--{flag}")
    address, folder = service
    key = psycat.ItemBank.load(folder / "bank.json").metadata["key"]
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:

        def find(selector):
            return browser.find_element("css selector", selector)

        def press(selector, expected):
            find(selector).click()
            WebDriverWait(browser, 60, 0.02).until(lambda _: expected in browser.page_source)

        browser.get(address)
        find("[name=student]").send_keys("Zoë O'Neil")
        press("#start", "question 1<")
        press("#pass", "question 2<")
        for number in range(3, 15):
            find(f"[value={key[find('[name=item]').get_attribute('value')]}]").click()
            press("#answer", f"question {number}<" if number < 14 else "Chance of mastery")
        assert find("h1").text == "Zoë O'Neil"
        assert "11 of 12 right, 1 omitted." in find("article").text
    assert stored(folder)[1]["Zoë O'Neil"].finished
