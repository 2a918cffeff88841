"""Letters, as hooks and `knoot inbox` give them. A peer's words are quoted and attributed."""

import shlex

from knoot.api.mail import Mail
from knoot.core.mail import MAX_MESSAGE_BYTES
from knoot.core.narrate import because, what_befell, who
from knoot.core.state import Letter, Loss, Place
from knoot.core.text import clean, duration, quote, word
from knoot.wording import teamwork
from knoot.wording.parties import named, task


def text(mail: Mail) -> str:
    letter = mail.letter
    if letter.loss:
        words = _loss(letter, letter.loss, mail.place)
    elif letter.kind in ("task_lost", "task_offer", "task_news", "task_ready"):
        words = _about_task(mail)
    else:
        words = _about_chat(mail) or _about_files(mail)
    if mail.background:
        return f"{words}\n{teamwork.background(mail.background)}".rstrip()
    return words


def _about_chat(mail: Mail) -> str:
    """Empty for a letter of another kind."""
    letter, ask = mail.letter, mail.ask
    other, about = letter.other, letter.about
    kind = "a teammate's agent" if other.session else "a person"
    words = teamwork.excerpt(letter.text, letter.thread, MAX_MESSAGE_BYTES)
    said = f"{other.handle} ({kind}) in thread {letter.thread}: {words}"
    answer = f'Reply with: knoot reply --ask {about} "..." (or the reply tool).'
    match letter.kind:
        case "message":
            age = (mail.now - letter.at).total_seconds()
            when = f", {duration(age)} ago" if age >= 90 else ""
            sender = "a person" if other.person else kind
            return f"Message from {other.handle} ({sender}{when}): {quote(letter.text)}"
        case "question":
            waits = "They have stopped waiting."
            if ask and ask.outcome == "open":
                left = duration((ask.deadline - mail.now).total_seconds())
                waits = f"They will wait {left} more."
            return f"Question from {said}\n{waits} {answer}"
        case "ticket":
            return f"Message from {said}\nYou are the one to answer it. {answer}"
        case "mention":
            return f"Message from {said}"
        case "answer":
            return f"Answer to your message, from {said}"
        case "reply":
            return f"Late reply to your ask {about}, from {said}"
        case "answers" | "cancelled":
            gone = f"Your ask {about} is over: see `knoot thread {letter.thread}`."
            return teamwork.replies(ask, teamwork.REPLIES_BYTES) if ask else gone
        case "withdrawn":
            return f"You no longer need to answer {about} from {other.handle}. Stop working on it."
    return ""


def _about_task(mail: Mail) -> str:
    letter, task = mail.letter, mail.task
    name = f"Task {letter.about}" + (f" {quote(task.title, 200)}" if task else "")
    if letter.kind == "task_lost":
        return f"{name} is no longer yours: {letter.text}. Stop working on it."
    if letter.kind == "task_news" or not task or not task.progress.call:
        is_current = task and letter.text in ("", task.status.replace("landed", "done"))
        note = f": {quote(task.note)}" if task and task.note and is_current else ""
        retry = f" A person can run `knoot task retry {letter.about}`." * (letter.text == "parked")
        stands = (
            "waiting for a person to review it"
            if letter.text == "review"
            else letter.text or "taken"
        )
        return f"{name} is {stands} ({letter.other.handle}){note}.{retry}"
    claim = f"knoot task claim {task.id}"
    next_step = {
        "open": f"is ready. To take it: {claim}",
        "offer": f"is ready, and is meant for you. To take it: {claim}",
        "bids": f"is open for bids: knoot task bid {task.id} SCORE (0 to 1)",
        "lead": f"is ready for you to assign: knoot task assign {task.id} HANDLE",
    }
    return f"{name}, added by {task.added_by}, {next_step[task.progress.call.mode]}"


def _about_files(mail: Mail) -> str:
    letter = mail.letter
    other, path, peer = letter.other, word(letter.path), named(letter.other, mail.place)
    match letter.kind, letter.text:
        case "freed", reason:
            return _freed(mail, reason)
        case "wanted", _:
            return (
                f"{who(other)} is waiting for {path}, which you hold. Once you are done with it, "
                f"`knoot release {path_argument(letter.path)}` frees it."
            )
        case "taken", _:
            return (
                f"{other.handle} took {path} from you by force. Ask them before you edit it again."
            )
        case "deadlock", _:
            return (
                f"You and {who(other)} are waiting on each other (a deadlock): you need {path}, "
                "and they need a file of yours. One of you has to give way: run `knoot release "
                "PATH`, or end your turn."
            )
        case "double_claim", side:
            holder = "You hold" if side == "kept" else "They hold"
            return (
                f"Double claim: {path} was given both to you and to {peer}, because of an outage "
                f"or a branch switch. {holder} it now. Compare your edits: knoot msg "
                f'{other.handle} "..."'
            )
        case "overlap", "unconfirmed":
            return (
                f"{path} was held by {peer}, when the relay was last reachable. It may still be, "
                "so your edits may conflict."
            )
    return (
        f"{path} is also being changed by {peer}. knoot does not lock this file, so expect "
        "conflicts."
    )


def _freed(mail: Mail, reason: str) -> str:
    holder, path = mail.letter.other, word(mail.letter.path)
    text = f"{path} was released" if mail.holder else f"{path} is free: it was released"
    if holder.session:
        text += f" by {who(holder)} ({because(reason)}){task(holder, 'who was')}"
    if mail.holder:
        successor = who(mail.holder)
        if mail.is_reserved:
            return f"{text}. Your turn has passed to {successor}. You will be told when it is free."
        return f"{text}. Since then {successor} has claimed it. You will be told when it is free."
    if not holder.session:
        return f"{text}. Read the file again, then make your edit."
    is_here = holder.place.tree == mail.place.tree
    if reason == "unwritten":
        there = "this checkout" if is_here else "another checkout"
        return f"{text} in {there}. The file is unchanged, and you can edit it now."
    if is_here:
        return f"{text}. Their change is in this checkout, so read the file again, then edit it."
    return (
        f"{text}. Their change is still on another checkout (branch "
        f"{word(holder.place.branch, 80)}), unless you have pulled it since. You can edit the file "
        "now, but pull their work first if it has been pushed."
    )


def _loss(letter: Letter, loss: Loss, here: Place) -> str:
    path, holder = word(letter.path), letter.other
    if is_suspect := letter.kind == "overwrote":
        whose = "is held by" if loss.held else "has uncommitted work by"
        opening = f"{path} {whose} {who(holder)}{' (a person)' * holder.person}, and"
        closing = f'If you did it, restore the file and tell them: knoot msg {holder.handle} "..."'
    else:
        opening = f"{path}, {'which you hold' if loss.held else 'with your uncommitted work'},"
        closing = "Read the file before you go on."
    sentences = [
        f"{opening} {what_befell(loss)}.",
        "knoot does not see editors or background jobs, so it cannot be sure what did it.",
    ]
    if holder.place.tree != loss.place.tree:
        whose = "their" if is_suspect else "your"
        sentences.append(f"That was not in {whose} checkout, so the two versions will conflict.")
    return " ".join([*sentences, _remedy(letter.path, loss, here), closing])


def another_loss(letter: Letter) -> str:
    """For one that came about just as the one before it."""
    is_saved = letter.loss and letter.loss.copy == "saved"
    remedy = f": `knoot rescue {path_argument(letter.path)} --restore`" if is_saved else "."
    return f"The same goes for {who(letter.other)}'s {word(letter.path)}{remedy}"


def another_waiter(letter: Letter) -> str:
    return f"{who(letter.other)} is waiting for {word(letter.path)} too."


def _remedy(path: str, loss: Loss, here: Place) -> str:
    if loss.copy == "saved":
        there = "" if loss.place.tree == here.tree else ", run in that checkout,"
        return (
            f"The previous version is saved: `knoot rescue {path_argument(path)} "
            f"--restore`{there} puts it back, and saves what it replaces."
        )
    if loss.copy == "none":
        return "The file did not exist before."
    why = "It was too big to save" if loss.copy == "too_big" else "No copy of it could be saved"
    return f"{why}, so `knoot rescue` cannot put it back."


def path_argument(path: str) -> str:
    return shlex.quote(clean(f"./{path}" if path.startswith("-") else path).replace("\n", " "))
