"""A browser tab on the console."""

from playwright.sync_api import expect

expect.set_options(timeout=20_000)


class Tab:
    """A page that notes every console error, and every request to another host."""

    def __init__(self, browser, relay, **options):
        self.page = browser.new_context(base_url=relay.http, **options).new_page()
        self.problems = []
        self.page.on(
            "console", lambda x: x.type in ("error", "warning") and self.problems.append(x.text)
        )
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on(
            "request", lambda x: x.url.startswith(relay.http) or self.problems.append(x.url)
        )

    def agree(self):
        """To the preview that a form has opened. Returns what it said."""
        preview = self.page.locator("#preview")
        said = preview.inner_text()
        preview.locator("[name=agreed]").click()
        return said

    def go(self, link):
        self.page.get_by_role("link", name=link, exact=True).first.click()
        self.until_live()

    def until_live(self):
        expect(self.page.locator("body")).to_have_attribute("data-live", "true")

    def seqs(self):
        return self.page.locator("#log [data-seq]").evaluate_all("x => x.map(y => +y.dataset.seq)")
