"""Headless Chromium and Firefox, and the page of the html format as a user meets it.

Selenium is imported late: only the tests marked `full` have it, but every test file is loaded.
"""
import itertools
import os
import shutil

from harness.processes import wait_until
from harness.tools import conda_prefix

# The only name that the browsers resolve, to loopback. Unlike localhost it is no secure context.
PLAIN_HOST = "page.test"
HEIGHT = 900
ROW_HEIGHT = 18
LOADS, MOVES = itertools.count(), itertools.count()


class Chromium:
    FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
             "--no-proxy-server",
             f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND")

    def __init__(self):
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in self.FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def set_width(self, width):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False})

    def set_scheme(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def take_complaints(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]


class Firefox:
    PREFERENCES = {"network.proxy.type": 0, "network.dns.disabled": True,
                   "network.dns.localDomains": PLAIN_HOST, "dom.security.https_first": False,
                   "dom.ipc.processPrelaunch.enabled": False, "general.smoothScroll": False,
                   # Otherwise a handler that runs as its page is left is logged as timed out.
                   "dom.abort_script_on_child_shutdown": False}

    def __init__(self):
        from selenium import webdriver
        from selenium.webdriver.firefox.service import Service

        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("-headless")
        for name, value in self.PREFERENCES.items():
            options.set_preference(name, value)
        # The scheme and the console are reached only from the browser's own context.
        service = Service(str(conda_prefix("geckodriver") / "bin/geckodriver"),
                          service_args=["--allow-system-access"], log_path=os.devnull)
        self.driver = webdriver.Firefox(service=service, options=options)
        self.bars = self.driver.execute_script("return outerHeight - innerHeight")

    def _in_browser(self, script, *arguments):
        with self.driver.context(self.driver.CONTEXT_CHROME):
            return self.driver.execute_script(script, *arguments)

    def set_width(self, width):
        """Its window is at least 500 wide."""
        self.driver.set_window_size(width, HEIGHT + self.bars)

    def set_scheme(self, scheme):
        self._in_browser("Services.prefs.setIntPref(...arguments)",
                         "layout.css.prefers-color-scheme.content-override", int(scheme == "light"))

    def take_complaints(self):
        return self._in_browser("""
            const entries = Services.console.getMessageArray();
            Services.console.reset();
            return entries.filter(entry => entry instanceof Ci.nsIScriptError &&
                /^(file|http|blob):/.test(entry.sourceName)).map(entry => entry.errorMessage);
        """)


BROWSERS = {"chromium": Chromium, "firefox": Firefox}


class Page:
    """A place in the graph is a row from the top, and a share of the width from the left."""

    def __init__(self, browser, url, width=1200, scheme="light"):
        self.driver = browser.driver
        self.set_scheme = browser.set_scheme
        browser.set_width(width)
        browser.set_scheme(scheme)
        self.load(url)

    def load(self, url):
        """A query makes it another document than the last, which a new fragment alone is not."""
        address, _, fragment = url.partition("#")
        query = f"?{next(LOADS)}"
        self.driver.get(f"{address.partition('?')[0]}{query}#{fragment}".rstrip("#"))
        self.wait_for(query)

    def wait_for(self, query):
        """Firefox's driver may return while the last document is still there."""
        wait_until(lambda: self.evaluate("document.readyState + location.search")
                   == "complete" + query, "the page has loaded")

    def leave_and_return(self, url):
        query = self.evaluate("location.search")
        self.load(url)
        self.driver.back()
        self.wait_for(query)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def _actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        """Keys are characters, or names such as ENTER."""
        from selenium.webdriver import Keys
        self._actions().send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def press_with_control(self, key):
        from selenium.webdriver import Keys
        self._actions().key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    def focused(self):
        """The id of the element that has the focus, or else its text."""
        return self.evaluate("document.activeElement.id || document.activeElement.textContent")

    def search(self, query):
        """Type in place of what is there, and return what the page says of it."""
        self.find("#search").click()
        self.press_with_control("a")
        self._actions().send_keys(query).perform()
        return self.matched()

    def matched(self):
        wait_until(lambda: self.find("#matched").get_dom_attribute("aria-busy") == "false",
                   "the search has ended")
        return self.text("#matched")

    def go(self, steps):
        """Go back or forward in the page's history."""
        self.driver.execute_async_script("""
            const [steps, done] = arguments;
            addEventListener("popstate", () => done(), {once: true});
            history.go(steps);
        """, steps)

    def set_fragment(self, fragment):
        self.driver.execute_async_script("""
            const [fragment, done] = arguments;
            addEventListener("hashchange", () => done(), {once: true});
            location.hash = fragment;
        """, fragment)

    def point(self, row, share, click=False):
        bounds = self.evaluate("document.querySelector('canvas').getBoundingClientRect()")
        actions = self._actions()
        x, y = bounds["x"] + share * bounds["width"], bounds["y"] + (row + 0.5) * ROW_HEIGHT
        # Firefox reports no move to where the pointer is already.
        actions.w3c_actions.pointer_action.move_to_location(int(x), int(y) + next(MOVES) % 2)
        (actions.click() if click else actions).perform()

    def title_at(self, row, share, part="span"):
        """The first line of the tooltip of the box there, or None if there is none."""
        self.point(row, share)
        return self.evaluate("document.querySelector(arguments[0])?.textContent.trim()",
                             f"#tooltip:not([hidden]) {part}")

    def name_at(self, row, share):
        return self.title_at(row, share, "b")

    def color_at(self, row, share):
        """Red, green, blue and opacity, above the text of a box."""
        return tuple(self.driver.execute_script("""
            const [canvas, share, y] = arguments;
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(canvas.width * share), -y);
            return [...copy.getImageData(0, 0, 1, 1).data];
        """, self.find("canvas"), share, row * ROW_HEIGHT + 1))

    def button(self, text, within="body"):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].find(button =>"
            " button.textContent === arguments[1] && button.checkVisibility())",
            f"{within} button", text)

    def click(self, text, within="body"):
        button = self.button(text, within)
        self.evaluate("arguments[0].scrollIntoView({block: 'nearest'})", button)
        button.click()

    def choose(self, menu, start):
        self.driver.find_element(
            "xpath", f"//select[@name='{menu}']/option[starts-with(., '{start}')]").click()

    def options(self, menu):
        return self.evaluate("[...arguments[0].options].map(option => option.textContent)",
                             self.find(f"select[name={menu}]"))

    def choices(self):
        """Map each menu to the text of its chosen option."""
        return self.evaluate("Object.fromEntries([...document.querySelectorAll('select')]"
                             ".map(menu => [menu.name, menu.selectedOptions[0].text]))")

    def cells(self, rows):
        """The texts of the rows that a selector finds."""
        return [tuple(row) for row in self.evaluate(
            "[...document.querySelectorAll(arguments[0])]"
            ".map(row => [...row.cells].map(cell => cell.textContent))", rows)]

    def rows(self, table, *titles):
        """The texts in some columns of the table with this id."""
        head, *rows = self.cells(f"#{table} :is(thead, tbody) tr")
        return [tuple(row[head.index(title)] for title in titles) for row in rows]

    def table(self):
        """Map each function's name to its row, which maps titles to texts."""
        titles, *rows = self.cells("#functions :is(thead, tbody) tr")
        return {row[titles.index("Function")]: dict(zip(titles, row)) for row in rows}
