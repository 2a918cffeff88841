"""What a push would do to a remote's branches, as far as can be told without the network."""

from msgspec import Struct

from knoot.daemon.commits.forecast import Forecast, Tip
from knoot.git.refs import REMOTE_PREFIX, TAG_PREFIX, branch_of
from knoot.git.worktree import BRANCH_PREFIX
from knoot.shell.ref_actions import Push

MAX_ASKED = 3


class _Update(Struct, frozen=True):
    source: str  # a revision; empty to delete
    branch: str
    is_forced: bool


async def follow(forecast: Forecast, root: str, push: Push) -> None:
    settings = await forecast.store.graph_in(root).settings(r"^(branch|remote|push)\.")
    here = branch_of(forecast.trees[root].ref)
    remote = _remote(push, settings, here)
    prefix = f"{REMOTE_PREFIX}{remote}/"
    if f"remote.{remote}.url" not in settings:
        return

    blind = []
    for update in _updates(forecast, root, push, settings, prefix):
        name = prefix + update.branch
        tip = await forecast.resolve(root, update.source) if update.source else None
        if update.source and tip is None:
            continue
        if tip and not update.is_forced:  # git takes nothing off the remote
            forecast.changed[name] = tip.merging(forecast.tip(name) or Tip(""))
            continue
        forecast.changed[name] = tip
        if tip is None and name in forecast.before:
            forecast.overwrites[name] = forecast.before[name]
        is_checked = push.has_lease and not forecast.has_fetched
        if not is_checked and not (tip and name in tip.fetched):
            blind.append(name)

    for name in blind[:MAX_ASKED]:
        if (actual := await forecast.ask_remote(root, name)) is None:
            forecast.unseen.append(name)
        elif actual:
            forecast.overwrites[name] = actual


def _remote(push: Push, settings: dict[str, str], branch: str) -> str:
    keys = f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote"
    name = push.remote or next(filter(None, map(settings.get, keys)), "origin")
    urls = {key: url for key, url in settings.items() if key.endswith(".url")}
    by_url = {url: key[len("remote.") : -len(".url")] for key, url in urls.items()}
    return name if f"remote.{name}.url" in settings else by_url.get(name, name)


def _updates(
    forecast: Forecast, root: str, push: Push, settings: dict[str, str], prefix: str
) -> list[_Update]:
    local = [branch_of(name) for name in forecast.names(BRANCH_PREFIX)]
    there = [name.removeprefix(prefix) for name in forecast.names(prefix)]
    mode, here = settings.get("push.default"), branch_of(forecast.trees[root].ref)
    refspecs = list(push.refspecs)
    if push.takes_all:
        refspecs = [BRANCH_PREFIX + branch for branch in local]
        refspecs += [f":{branch}" for branch in there if push.prunes and branch not in local]
    elif not refspecs and mode == "matching":
        refspecs = [BRANCH_PREFIX + branch for branch in local if branch in there]
    elif not refspecs and here:
        upstream = settings.get(f"branch.{here}.merge") if mode == "upstream" else None
        refspecs = [f"HEAD:{upstream or here}"]

    updates = []
    for refspec in refspecs:
        source, _, target = refspec.removeprefix("+").partition(":")
        named = forecast.ref_called(root, source)
        target = target or named
        is_branch = target and not target.startswith("refs/") and not named.startswith(TAG_PREFIX)
        if is_branch or target.startswith(BRANCH_PREFIX):
            is_forced = push.is_forced or refspec.startswith("+")
            updates.append(_Update(source, target.removeprefix(BRANCH_PREFIX), is_forced))
    return updates
