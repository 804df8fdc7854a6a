"""The console in a browser tab, which must end with nothing in its error log."""

from playwright.sync_api import expect

KEY, SERVING_KEY = "all-key", "app-key"
MARKUP, FORMULA, CHINESE = AWKWARD = '<img src=x onerror="alert(1)">', "=1+1", "三亚/海景 #1"
PAGES = ("overview", "playground", "similar", "rules", "experiments", "models")


class Console:
    def __init__(self, browser, url, key=None, width=1400):
        self.url, self.errors = url, []
        self.page = browser.new_page(viewport={"width": width, "height": 900})
        self.page.set_default_timeout(60_000)
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        if key:
            keep = f"sessionStorage.setItem('maylike.key', '{key}')"
            self.page.add_init_script(f"if (location.host) {keep}")

    def open(self, address):
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}/#/{address}")
        expect(self.page.locator("h1")).to_be_visible()
        self.settle()
        return self.page

    def settle(self):
        expect(self.page.locator("[aria-busy=true], .working")).to_have_count(0)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).last.click()
        self.settle()

    def panel(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def expect_refusals(self, *statuses):
        """The browser itself logs each answer that is a failure."""
        assert len(self.errors) == len(statuses), self.errors
        for error, status in zip(self.errors, statuses, strict=True):
            assert str(status) in error
        self.errors.clear()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()
        assert self.errors == []
