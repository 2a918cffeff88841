"""Where the BSD tools of macOS part from GNU's. Either kind may be first on an agent's PATH."""

import os

# Each with the short options that only GNU has, or that mean something else there.
_ONLY_GNU = {
    "cp": "btTuS",
    "install": "tTD",
    "ln": "brtT",
    "mv": "btTuS",
    "rm": "",
    "sed": "sz",
    "tee": "",
    "touch": "",
    "truncate": "",
}
_SED_VALUED = ("-e", "-f")


def may_differ(arguments: list[str]) -> bool:
    """Whether the two kinds could change different files."""
    name, *rest = os.path.basename(arguments[0]), *arguments[1:]
    if name == "xargs":
        return any(word.startswith(("--", "-J", "-R", "-d", "-a", "-i")) for word in rest[:1])
    if name == "find":  # which needs to be told where to start
        start = next((word for word in rest if word not in ("-E", "-H", "-L", "-P")), "-")
        return start.startswith(("-", "(", "!"))
    if name not in _ONLY_GNU:
        return False
    if name == "sed" and (rest := _without_sed_values(rest)) == ["-i"]:
        return True
    words = rest[: rest.index("--")] if "--" in rest else rest
    flags = [word for word in words if word.startswith("-") and word != "-"]
    # A short option's value may come between them, so only a last one is sure to be out of place.
    is_late = bool(flags) and len(flags) < len(words) and words[-1] == flags[-1]
    is_late |= name in ("rm", "cp", "mv", "sed", "tee") and words[: len(flags)] != flags
    is_gnu = any(
        x.startswith("--") or set(x.partition(".")[0]) & set(_ONLY_GNU[name]) for x in flags
    )
    copies_content = name == "cp" and any(word.endswith("/") for word in rest[:-1])
    return is_late or is_gnu or copies_content


def _without_sed_values(words: list[str]) -> list[str]:
    """Only `-i` is left if BSD's would take the script for the suffix of a backup."""
    kept, ahead = [], words[::-1]
    while ahead:
        kept.append(word := ahead.pop())
        is_in_place = word.startswith("-") and word.lstrip("-Enr") in ("i", "I")
        if is_in_place and ("I" in word or not ahead or ahead[-1][:1] not in ("", ".", "-")):
            return ["-i"]
        if ahead and (word in _SED_VALUED or (is_in_place and ahead[-1][:1] != "-")):
            ahead.pop()
    return kept
