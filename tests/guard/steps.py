"""The steps that the tests of saving share."""

import json

AUTH, OTHER, NEW = "src/auth.js", "src/other.js", "notes/new.md"
LINES = "".join(f"line {number}\n" for number in range(20))


def script(command):
    """The same command, where it cannot be read."""
    return f"python3 -c 'import os, sys; os.system(sys.argv[1])' {json.dumps(command)}"


def text(repo, path):
    return (repo.root / path).read_text()


def restored(repo, path):
    repo.knoot("rescue", path, "--restore")
    return text(repo, path)


def run_for_person(session, command):
    """What the model and the person were told after it."""
    call = session.shell_call(command)
    assert not session.hook("PreToolUse", **call).refusal
    session.repo.machine.run("bash", "-c", command, cwd=session.repo.root, status=None)
    heard = session.hook("PostToolUse", **call)
    return heard.context, heard.for_person


def ignore(repo, *patterns):
    repo.write(".gitignore", "\n".join(patterns))
    repo.commit()


def stored(repo):
    return [file.read_bytes() for file in (repo.machine.home / "rescue/objects").iterdir()]
