"""A person at the console, over plain HTTP."""

import html
import re
import uuid
from contextlib import contextmanager

import requests

PASSWORD = "correct horse"


def new_address(name="ana"):
    """Accounts belong to the relay, which tests share."""
    return f"{name}-{uuid.uuid4().hex[:8]}@example.com"


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Person:
    def __init__(self, relay):
        self.relay = relay
        self.http = requests.Session()
        self.http.trust_env = False

    def request(self, method, path, **options):
        url = path if "://" in path else self.relay.http + path
        return self.http.request(method, url, timeout=30, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def form_token(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/app/signin").text)[1]

    def post(self, path, **fields):
        return self.request("POST", path, data={"csrf": self.form_token()} | fields)

    def sign_up(self, email, team=None, password=PASSWORD):
        return self.post("/app/signup", email=email, team=team or email, password=password)

    def sign_in(self, email, password=PASSWORD):
        return self.post("/app/signin", email=email, password=password)

    def enter_with(self, key):
        self.get(self.relay.call("/api/console-link", {}, key)[1]["link"])
        return self

    def mint_key(self):
        return re.search(r"knt_\w+", self.post("/app/keys", label="laptop").text)[0]

    def invite(self, email, role="member"):
        response = self.post("/app/invitations", email=email, role=role)
        return re.search(r"http[^<]*/app/invite/\w+", response.text)[0]

    @property
    def team(self):
        """The team that the console shows. None if it asks for a sign-in."""
        found = re.search(r'class="team">([^<]*)', self.get("/app/account").text)
        return found and html.unescape(found[1])

    @property
    def teams(self):
        """All those that its account opens."""
        return re.findall(r'<strong class="grow">([^<]*)', self.get("/app/account").text)

    @contextmanager
    def stream(self, path, **headers):
        """Server-sent messages, each as a dictionary of its fields."""

        def messages():
            fields = {}
            for line in response.iter_lines(chunk_size=None, delimiter=b"\n"):
                name, _, value = line.decode().partition(": ")
                if name:
                    fields[name] = fields.get(name, "") + value
                elif not line and fields:
                    yield fields
                    fields = {}

        with self.get(path, stream=True, headers=headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield messages()
