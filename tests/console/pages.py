"""Drives the console's page in headless Chromium."""
import csv
import io
import os
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from consoles import CLIENT
from servers import wait_until


def start_browser(downloads):
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not start as root. No name resolves, so nothing leaves the machine.
    for argument in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1360,900",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(argument)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


class Page:
    def __init__(self, browser, console, downloads):
        self.browser, self.console, self.downloads = browser, console, downloads

    def open(self, **parameters):
        self.browser.get("about:blank")
        self.browser.get(f"{self.console.url}#{urlencode({'token': self.console.token, **parameters}, doseq=True)}")
        self.settle()

    def settle(self):
        wait_until(lambda: self.texts("h1") and not self.texts(".spinner, .stale, [aria-busy=true]"))

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector)

    def cells(self, title):
        return self.browser.execute_script("""
            const region = [...document.querySelectorAll('.scroller')].find(n => n.ariaLabel.startsWith(arguments[0]));
            return [...region.querySelectorAll('tbody tr')].map(row => [...row.cells].map(c => c.textContent));
            """, title)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def control(self, label):
        return self.find(f'[aria-label="{label}"]')

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)
        self.settle()

    def state(self):
        return parse_qs(urlsplit(self.browser.current_url).fragment)

    def plotted(self):
        return self.browser.execute_script(
            "return Chart.getChart(document.querySelector('canvas')).data.datasets.map(set => [set.label, set.data])")

    def run_shown_command(self, index=0):
        """Pastes it into a shell, and gives its lines."""
        line = self.texts(".command code")[index].replace("roarkv query", "roarkv query --csv", 1)
        environment = {**os.environ, "PATH": f"{CLIENT.parent}:{os.environ['PATH']}"}
        return parse_csv(subprocess.check_output(["bash", "-c", line], env=environment, errors="backslashreplace"))

    def download(self, name):
        self.control("Download as CSV").click()
        file = self.downloads / name
        wait_until(lambda: file.exists() and file.stat().st_size > 0)
        lines = parse_csv(file.read_text("utf-8-sig", "backslashreplace"))
        file.unlink()
        return lines
