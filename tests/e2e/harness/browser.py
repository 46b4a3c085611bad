"""Headless Chromium, and the page of the html format as a user meets it.

Selenium is imported late: only the tests marked `full` have it, but every test file is loaded.
"""
import os
import shutil

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars")
ROW_HEIGHT = 18


def start_browser():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    """A place in the graph is a row from the top, and a share of the width from the left."""

    def __init__(self, browser, path, width=1200, scheme="light"):
        self.browser = browser
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.set_scheme(scheme)
        browser.get(path.as_uri())

    def set_scheme(self, scheme):
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def _actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.browser, duration=0)

    def press(self, *keys):
        """Keys are characters, or names such as ENTER."""
        from selenium.webdriver import Keys
        self._actions().send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def point(self, row, share, click=False):
        bounds = self.evaluate("arguments[0].getBoundingClientRect()", self.find("canvas"))
        actions = self._actions()
        actions.w3c_actions.pointer_action.move_to_location(
            int(bounds["x"] + share * bounds["width"]), int(bounds["y"] + (row + 0.5) * ROW_HEIGHT))
        (actions.click() if click else actions).perform()

    def name_at(self, row, share):
        """What the tooltip calls the box there, or None if there is none."""
        self.point(row, share)
        return self.text("#tooltip b") if self.find("#tooltip").is_displayed() else None

    def color_at(self, row, share):
        """Red, green, blue and opacity, above the text of a box."""
        return tuple(self.browser.execute_script("""
            const [canvas, share, y] = arguments;
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(canvas.width * share), -y);
            return [...copy.getImageData(0, 0, 1, 1).data];
        """, self.find("canvas"), share, row * ROW_HEIGHT + 1))

    def click(self, text):
        self.browser.find_element("xpath", f"//button[.='{text}']").click()

    def choose(self, menu, start):
        self.browser.find_element(
            "xpath", f"//select[@name='{menu}']/option[starts-with(., '{start}')]").click()

    def options(self, menu):
        return self.text(f"select[name={menu}]").splitlines()

    def table(self):
        """Map each function's name to its row, which maps titles to texts."""
        titles, *rows = self.evaluate("[...document.querySelectorAll('tr')]"
                                      ".map(row => [...row.cells].map(cell => cell.textContent))")
        return {row[titles.index("Function")]: dict(zip(titles, row)) for row in rows}
