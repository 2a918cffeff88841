"""What the pages and their streams hold."""

import html
import json
import re
import uuid

import pytest

from tests.support.web import Person, new_address, text_of
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


@pytest.fixture
def page(team):
    return f"/app/repos/{team.repo_id}"


def seqs(markup):
    return [int(seq) for seq in re.findall(r'data-seq="(\d+)"', markup)]


def test_a_repository_shows_who_holds_what_and_who_waits(owner, page, ash, far):
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    far.claim(AUTH)
    far.claim(AUTH)
    text = text_of(owner.get(page))
    for part in (
        "Add token refresh src/auth.js cy waiting",
        "Waits for src/auth.js",
        "src/auth.js 2 collisions",
    ):
        assert part in text
    assert "cy was refused src/auth.js , held by ash" in text
    assert "Sessions 2 Files held 1 Waiting 1" in text_of(owner.get("/app/repos"))


def test_the_file_is_the_link_when_a_person_has_its_name(owner, page, ash):
    ash.edit("ash")
    link = f'<a class="path" href="{page}?file=ash">ash</a>'
    assert f"<p>ash claimed {link} on " in owner.get(page).text


def test_a_files_history_gives_each_write_the_intent_of_its_time(owner, page, repo, ash):
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    ash.prompt("Rename the login function")
    ash.run(f"echo renamed > {AUTH}")
    ash.prompt("Update the docs")
    reasons = ["Add token refresh", "Rename the login function"]
    wrote = rf'ash wrote {AUTH} on main: "(.*?)"'
    assert re.findall(wrote, repo.knoot("why", AUTH).stdout) == reasons
    assert re.findall(wrote, text_of(owner.get(f"{page}?file={AUTH}"))) == reasons[::-1]


def test_the_log_is_filtered_and_paged(team, owner, page, repo, far):
    codex = repo.session("ash", "codex")
    codex.patch(*(f"*** Add File: gen/{number}%.js" for number in range(120)))
    far.claim("gen/7%.js")
    far.edit("docs/a b&c.md")
    events = team.events()

    def listed(query):
        markup = owner.get(f"{page}?{query}").text.partition('id="log"')[2]
        found = seqs(markup)
        while older := re.search(r'hx-get="([^"]*)"', markup):
            markup = owner.get(html.unescape(older[1]), headers={"HX-Request": "true"}).text
            found += seqs(markup)
        return found[::-1]

    def matching(test):
        return [event["seq"] for event in events if test(event)]

    assert len(seqs(owner.get(page).text)) == 50
    assert listed("") == matching(bool)
    assert (
        listed("person=cy")
        == listed("person=cy@example.com")
        == matching(lambda x: x.get("second", x)["handle"] == "cy")
    )
    assert listed("type=claim_acquired&person=ash") == list(range(2, 122))
    assert (
        listed("path=N/7%25")
        == listed("file=gen/7%25.js")
        == matching(lambda x: x.get("path") == "gen/7%.js")
    )
    assert "Nothing matches" in owner.get(f"{page}?path=zzz").text
    link = re.search(r'href="([^"]*file=docs[^"]*)"', owner.get(page).text)[1]
    assert "cy wrote" in text_of(owner.get(link))

    exported = owner.get(f"{page}/export")
    assert [*map(json.loads, exported.text.splitlines())] == events
    assert "attachment" in exported.headers["Content-Disposition"]


def test_the_stream_resumes_by_sequence_number(owner, page, repo, ash):
    repo.session("cx", "codex").patch(*(f"*** Add File: {number}" for number in range(1200)))
    with owner.stream(f"{page}/live?after=0", **{"Last-Event-ID": "3"}) as messages:
        seen = []
        for message in messages:
            seen += seqs(message.get("data", ""))[::-1]
            if message["id"] == "1201":
                ash.step()
            if message["id"] == "1202":
                break
    assert seen == list(range(4, 1203))
    for stale in ("after=9999", "after=1&epoch=another"):
        with owner.stream(f"{page}/live?{stale}") as messages:
            assert [message["event"] for message in messages] == ["reload"]


def test_force_release_and_messages(team, owner, page, ash, far):
    ash.edit(AUTH)
    assert far.claim(AUTH).refusal
    lease = re.search(r'name="lease" value="(\d+)"', owner.get(page).text)[1]
    assert owner.post(f"{page}/release", lease=lease).ok
    assert "is free" in far.edit(AUTH).context
    assert owner.post(f"{page}/release", lease=lease).status_code == 409
    assert "Known recipients" in owner.post(f"{page}/message", to="zed", text="hi").text
    owner.post(f"{page}/message", to="ash", text="cy needs it\r\nfirst")
    context = ash.step().context
    assert f"owner took {AUTH} from you" in context
    assert 'Message from owner (a person): "cy needs it\\nfirst"' in context
    assert f"force-released {AUTH} from ash" in text_of(owner.get("/app/audit"))


def test_a_message_goes_to_the_one_that_is_chosen_and_the_notice_says_who_gets_it(
    owner, page, repo, ash
):
    second = repo.session("ash")
    ash.step(), second.step()
    offered = re.search(r'<select name="to".*?</select>', owner.get(page).text, re.S)[0]
    choices = {text: to for to, text in re.findall(r'value="(.*?)">(.*?)</option>', offered)}

    def send(choice):
        notice = text_of(owner.post(f"{page}/message", to=choices[choice], text=f"For {choice}"))
        assert repo.knoot("msg", choices[choice], "Likewise").stdout.strip() in notice
        return notice

    assert "Sent to ash." in send("ash")
    assert "Sent to ash, ash-2." in send("ash@example.com")
    assert re.findall('"For (.*?)"', ash.step().context) == ["ash", "ash@example.com"]
    assert re.findall('"For (.*?)"', second.step().context) == ["ash@example.com"]
    second.end()
    assert "ash-2 has left. The message waits for the next session that ash starts" in send("ash-2")
    assert "For ash-2" not in ash.step().context
    assert "For ash-2" in repo.session("ash").start().context


def test_a_release_is_previewed_and_ends_only_that_lease(team, owner, page, repo, ash, bo, far):
    for session in (ash, bo):
        session.edit("Cargo.lock")
    bo.edit(AUTH)
    assert far.claim(AUTH).refusal
    _, lock, auth = (x["seq"] for x in team.events("claim_acquired"))

    def release(lease):
        fields, held = {"lease": lease, "once": uuid.uuid4().hex}, repo.held()
        preview = owner.post(f"{page}/release", **fields)
        assert repo.held() == held
        agreed = re.search(r'name="agreed" value="(\w+)"', preview.text)[1]
        return text_of(preview), text_of(owner.post(f"{page}/release", **fields, agreed=agreed))

    preview, notice = release(auth)
    turn = "The file is reserved for cy, whose turn it is."
    assert f"The lease of bo on main ends, and they are told. Waiting for it: cy. {turn}" in preview
    assert f"Released {AUTH}, which bo held. bo is told. {turn}" in notice
    eventually(lambda: repo.held()["bo"] == ["Cargo.lock"])
    preview, notice = release(lock)
    assert "Nobody waits. Its other holders keep their leases: ash." in preview
    assert "Released Cargo.lock, which bo held." in notice
    eventually(lambda: repo.held() == {"ash": ["Cargo.lock"], "bo": [], "cy": []})
    assert "took Cargo.lock" not in ash.step().context
    assert "force-released Cargo.lock from bo" in text_of(owner.get("/app/audit"))


def test_every_held_file_can_be_released(owner, page, repo, far):
    repo.session("Ash", "codex").patch(*(f"*** Add File: gen/{number}.js" for number in range(25)))
    far.edit(AUTH)

    def leases(url):
        return re.findall(r'name="lease" value="(\d+)"', owner.get(url).text)

    more = re.search(r'href="([^"]*)">Show 5 more files', owner.get(page).text)[1]
    assert (len(leases(page)), len(leases(more))) == (21, 26)
    history = f"{page}?file=gen/24.js"
    [lease] = leases(history)
    assert far.claim("gen/24.js").refusal
    assert "Waits for gen/24.js" in text_of(owner.get(history))
    assert "Released gen/24.js" in text_of(owner.post(f"{page}/release", lease=lease))
    assert "Nobody holds it" in owner.get(f"{page}?file=gen/none.js").text


def test_the_person_filter_ignores_case(owner, page, repo, far):
    repo.session("Åsa").step()
    far.start()
    for person in ("Åsa", "åsa", "ÅSA", " ASH@Example.com"):
        markup = owner.get(page, params={"person": person}).text
        assert seqs(markup) == [1]
        assert f" selected>{person.strip().lower()}<" in markup


def test_members_shows_who_never_connected_and_each_last_hook(team, owner, ash):
    team.add_member("dee")
    ash.knoot("who")
    assert "ash@example.com Keys only device: no hook yet" in text_of(owner.get("/app/members"))
    ash.start()
    eventually(lambda: "device: last hook" in text_of(owner.get("/app/members")))
    assert "dee@example.com Never connected" in text_of(owner.get("/app/members"))


def test_getting_started_enrols_in_this_team_and_ticks_only_your_own_steps(world, team):
    name, machine = f"{team.name}'s $HOME & co", world.machine()
    machine.knoot("join", team.key, "--relay", team.relay.url)
    hint = machine.knoot("register", name, "ana@example.com", "--relay", team.relay.url).stdout
    ana = Person(team.relay)
    ana.get(machine.knoot("console", "--team", name).stdout.strip())

    def has_enrolled(person):
        return 'id="step-repo" class="done"' in person.get("/app/start").text

    assert not has_enrolled(ana)
    boxes = re.findall("<code>(<span>knoot<.*?)</code>", ana.get("/app/start").text)
    commands = [html.unescape(re.sub("</?span>", "", box)) for box in boxes]
    [enrol], [invite] = ([x for x in commands if verb in x] for verb in ("init", "invite"))
    assert enrol.removesuffix(" && knoot up") in hint
    repo = world.repository(machine)
    assert name in machine.run("sh", "-c", enrol, cwd=repo.root).stdout
    eventually(lambda: has_enrolled(ana))
    assert "/app/invite/" in machine.run("sh", "-c", invite).stdout
    bo_key = repo.report("member", "add", "bo@example.com")["token"]
    assert not has_enrolled(Person(team.relay).enter_with(bo_key))


def test_users_text_stays_text(world, relay):
    nasty = "<img src=x onerror=alert(1)></hx-partial>{{ 7*191 }}{% raw %}\"'"
    escapes = "\x1b[2J\x1b]0;title\x07\x9b\u202e"
    team = world.team(relay)
    _, made = relay.call(
        "/api/register", {"team": nasty[:70], "email": new_address("{{7*191}}&lt")}
    )
    team.name, team.key = made["team"], made["token"]
    team.api("POST", "tokens", {"label": nasty})
    repo = team.clone("ash")
    repo.root = repo.root.rename(repo.root.with_name(f"<img src=x>{escapes}"))
    repo.git("switch", "-qc", "<img/src=x>{{7+191}}")
    ash, bo = repo.session(nasty + escapes), repo.session("bo")
    ash.prompt(f"Please fix the {nasty} {escapes} bug")
    path = f"src/{nasty}{escapes}\n\ndata: x\nid: 99.js"
    for session in (ash, bo):
        session.claim(path)
    ash.knoot("msg", "all", f"{nasty}{escapes}\r\n\r\nevent: reload\n\n")
    owner, page = Person(relay).enter_with(team.key), f"/app/repos/{team.repo_id}"
    refusal = owner.post(f"{page}/message", to=nasty, text="x")

    pages = [
        f"/app/{name}"
        for name in ("repos", "start", "members", "keys", "rooms", "audit", "account")
    ]
    markups = [owner.get(x).text for x in [*pages, page]] + [refusal.text]
    markups += [owner.get(page, params={x: path}).text for x in ("file", "path", "person", "type")]
    with owner.stream(f"{page}/live") as messages:
        message = next(messages)
    assert (message["id"], "event" in message) == (str(len(team.events())), False)
    for markup in [*markups, message["data"]]:
        assert "&lt;img" in markup
        assert not re.search(
            r"<img.src=x|1337|[\x1b\x07\x9b\u202e]", re.sub(r"[0-9a-f]{12,}|[\d:.]{5,}", "", markup)
        )
    assert message["data"].count("</hx-partial>") == message["data"].count("<hx-partial")

    team.api("PUT", "members/ash@example.com/role", {"role": "admin"})
    for command in (
        "who",
        "log",
        "audit",
        "status",
        "key ls",
        "member ls",
        "room ls",
        "log --json",
    ):
        output = repo.knoot(*command.split(), status=None).stdout
        assert output
        assert not re.search(r"[\x1b\x07\x9b\u202e]", output)


def test_the_public_pages_say_nothing_of_any_team(relay, team):
    landing, status = (text_of(Person(relay).get(path)) for path in ("/", "/status"))
    assert "Create a team" in landing
    assert "This relay is working" in status
    assert team.name not in landing + status


def test_a_monitor_may_ask_with_head_but_cannot_use_up_a_link(relay, team):
    for path in ("/", "/status", "/healthz", "/static/icon.svg"):
        assert Person(relay).request("HEAD", path).status_code == 200
    link = team.api("POST", "console-link", {})[1]["link"]
    assert Person(relay).request("HEAD", link).status_code == 405


def test_the_relay_stops_promptly_with_a_stream_open(world):
    relay = world.relay()
    (person := Person(relay)).get(relay.links("enter")[0])
    with person.stream("/app/live?view=repos") as messages:
        next(messages)
        relay.process.terminate()
        assert all("event" not in message for message in messages)
    relay.process.wait(timeout=20)
    assert "timeout" not in relay.log.read_text()
