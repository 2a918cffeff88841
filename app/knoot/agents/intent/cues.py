"""Where a sentence is about to give a credential or an address.

A password can be any word, so no list of harmless words is enough. What gives it away is the
words around it: "the password is", "log in with", "as the key". A sentence is read as terms:
its words in lower case, the parts of its identifiers, its punctuation, and PATH for a path.
"""

import re
from collections.abc import Container, Sequence

from knoot.agents.intent.vocabulary import is_plain, stems

PATH = "PATH"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Misspelt too, and in other languages.
_PASSWORD = (
    r"p+[ao]*s+\w?w\w*|pa?s+[oe]?rd|pw+d?s?|pass(?:phrase|code)s?|pass|pins?|psk|t?otp|cvv"
    r"|cred(?:ential)?s?|mnemonic|(?:code|safe)word|kennw\w+|contrase\w+|clave|senha|passe|mdp"
    r"|parol\w*|has\u0142\w+|heslo|wachtwoord|l\u00f6senord|salasana|jelsz\w+|\u015fifre\w*|sandi"
    r"|\w*(?:password|passwort|schl\u00fcssel|zugangsdaten)\w*|(?:парол|токен|ключ|секрет)\w*"
    r"|\w*(?:密码|密碼|口令|密钥|令牌|パスワード|暗証|合言葉|トークン|비밀번호|비번|암호|토큰)\w*"
)
# These have everyday meanings too.
_KEYS = _set("key keys token tokens secret secrets apikey bearer")
_NO_KEY_AFTER = _set(
    """foreign primary composite unique sort partition cache translation dictionary dict map object
    config duplicate missing idempotency enter escape esc tab arrow shift delete shortcut design
    color css next unexpected cancellation"""
)
_CODES = _set("code codes word words phrase answer question combination combo")
_CODE_AFTER = _set(
    """access door gate alarm entry security recovery backup verification confirmation invite promo
    discount unlock auth mfa 2fa sms reset secret magic safe seed pass code lock vault activation
    with using"""
)
_VERB_AFTER = _set("to please then should must can will they we not don't test tests it all ci")

# "Password reset" is a feature, and "password winter" is a password.
_FEATURES = _set(
    """reset resets refresh rotation expiry expiration field fields form forms input page screen
    dialog modal flow strength policy rules requirements length hashing hash validation validator
    verification check checks confirmation recovery manager management storage handling handler
    logic endpoint endpoints middleware service auth authentication generation generator revocation
    renewal exchange parsing parser count counting counter limit limits usage bucket cache caching
    leak leaks scanning visibility toggle prompt support based lifetime scope scopes bug bugs error
    errors tests button link binding bindings press events pair pairs value values names order
    lookup file files header helper provider store protection complexity stream control redirect
    loading key keys module system component route routes url view attempts throttling history
    method methods screens pages"""
)
_STATES = _set(
    """required expired expiring missing invalid empty wrong broken slow failing logged stored sent
    shown saved leaked leaking exposed hardcoded visible rejected ignored hashed encrypted null
    undefined duplicated unused refreshed rotated cleared"""
)
_ADVERBS = _set("not never still always too being very really way much so no pretty quite just now")
_VERBS = _set(
    """add adjust allow analyze apply audit avoid batch benchmark build bump cache center change
    check clean cleanup clear collapse combine commit compare compress configure convert copy create
    debounce debug deduplicate delete deploy deprecate describe design detect disable display
    document downgrade download draft drop edit enable enforce ensure expand explain export expose
    extend extract fetch filter find finish fix format generate group handle hide implement import
    improve include increase inline insert install integrate introduce investigate limit lint list
    load localize log lower make measure merge migrate mock move normalize optimize paginate parse
    polish port prepare prevent print profile publish push raise read rebase rebuild redesign reduce
    refactor refresh regenerate release remove rename render reorder reorganize repair replace
    reproduce resize resolve restore restructure retry return revert review rework rewrite run
    sanitize save schedule send ship show simplify skip sort speed split squash stop store stream
    style summarize support swap switch sync test throttle tidy trace track translate trim tune
    tweak undo update upgrade upload validate verify wire wrap write reject populate"""
)
_WORK_ENDINGS = ("ize", "ise", "ify", "ate", "tion", "ed", "ly", "ts", "ns", "ges", "rs")
_ARTICLES = _set("the a an this that these those my our your its their all each every some")
_LINKS = _set(
    """in on of for from to into out at by with without and or but so when if before after instead
    via over under behind above below inside than about between why how what where which not"""
)
_COPULAS = _set("is are was were be being equals becomes remains ist es est")
_IS = _COPULAS | {"=", ":"}
_QUOTES = _set("\" ' ` \u201c \u2018 \u201e \u00ab")
_PAUSES = _set(", ; . ! ? ( - \u2013 \u2014")
_MODALS = _set("should must can isn't aren't doesn't don't")
_GIVING = _set("use using with try enter type paste say")
_ASKING = _set("why where what how there")
_TYPING = _set("try tried used type typed enter entered paste pasted input")
_LEADS = _PAUSES | _set("i we you and then just please to ve")
_SETTING = _set("set change changed reset update updated rotate rotated make switch default")
_BEFORE_A_VALUE = (
    _IS
    | _QUOTES
    | _GIVING
    | _set("as / like namely called uses takes reads contain contains matches accepts rejects")
)

_WAYS_IN = _set(
    """login logon signin ssh sudo authenticate authorize auth vault connect unlock decrypt encrypt
    unzip wifi vpn asks asked prompted prompts protected authenticated connecting encrypted locked
    access"""
)
_LOGINS = _set("login logon signin wifi in")
# "Log in with GitHub" and "hash passwords with bcrypt" say how, and give no value.
_METHODS = _set("google github gitlab microsoft sso oauth saml oidc tls ssl bcrypt argon2 passkeys")
_PUTTING = _set("put fill insert make replace swap hash")
_NO_VALUES = _ARTICLES | {"sure", "it"}
# No word of a wallet's seed phrase is one of these, or shorter.
_GLUE = _set("the and for with from are was not but its our how why")
_SEED_WORDS = 11
_IN_AFTER = _set("log logs logged logging sign signs signed signing get gets me you")
_USERS = _set("user username login account")
_ACCOUNTS = _set("admin administrator root guest postgres demo")
_LABELS = _CODES | _set(
    "user username account name address phone mobile number email cookie salt seed value card"
)
_STREETS = _set("street st avenue ave road rd lane ln boulevard blvd terrace plaza rue calle")
_PARTS_OF_A_HOUSE = _set("flat unit apartment apt suite floor building room")
_LIVING = _set("live lives lived living resides staying")
_SENDING = _set("address ship shipped deliver delivered delivery parcel")
_STREETS_AFTER_A_NUMBER = _set("drive way court place square close row park circle loop box")
_PLACES = _set("view hill green walk rise end side bridge market gate field fields")


def safe_length(terms: Sequence[str]) -> int:
    """How many terms come before any that may be a credential or an address."""
    length = _before_seed_phrase(terms)
    stops: set[str] = set()  # what may bring in a value, by what has been said so far
    for at, term in enumerate(terms):
        before, after = terms[:at], [*terms[at + 1 : at + 5], *[""] * 4]
        if term in stops and not (_is_method(term, after) or (term in _IS and _is_state(after))):
            length = min(length, at)
        if _is_credential(before, term, after):
            length = min(length, _cut_at_credential(before, term, after, length))
            stops |= _BEFORE_A_VALUE | _PAUSES
            stops.update(["to"] if _SETTING.intersection(before) else [])
        elif _is_way_in(before, term, after[0]):
            if "to" in before[-2:]:  # "use winter to log in"
                length = min(length, _past_first(before, _GIVING - {"with"}, length))
            if {"at", "in", "into", "when"}.intersection(before[-3:]):  # "type winter at the login"
                length = min(length, _past_typing(before, length))
            if term in _LOGINS and _is_bare(after[0]):  # "login robot winter"
                length = min(length, at + 1)
            is_feature = after[0] in _FEATURES
            stops |= _BEFORE_A_VALUE - _COPULAS if is_feature else _BEFORE_A_VALUE | _PAUSES
        elif _is_label(before, term, after):
            length = min(length, at + 1)
        length = min(length, _cut_at_address(before, term, length))
    return length


def is_about_work(term: str) -> bool:
    """A few bare words without one of these may answer "What is the password?"."""
    return (
        any(term in x for x in (_ARTICLES, _LINKS, _STATES, _FEATURES))
        or not _VERBS.isdisjoint(stems(term) + stems(term.removeprefix("re")))
        or (term.endswith(_WORK_ENDINGS) and is_plain(term))
    )


def _before_seed_phrase(terms: Sequence[str]) -> int:
    """A sentence has small words in it, and a list of words has none."""
    run = 0
    for at, term in enumerate(terms):
        is_listed = len(term) > 2 and term.isalpha() and term != PATH and term not in _GLUE
        run = run + 1 if is_listed else 0
        if run == _SEED_WORDS:
            return at + 1 - run
    return len(terms)


def _is_method(term: str, after: Sequence[str]) -> bool:
    return term in ("with", "using") and after[0] in _METHODS and after[1] in ("", ".", "instead")


def _is_state(terms: Sequence[str]) -> bool:
    """As in "is never stored", and not "is never give up"."""
    return terms[terms[0] in _ADVERBS] in _STATES


def _follows(before: Sequence[str], words: Container[str]) -> bool:
    return bool(before) and before[-1] in words


def _is_credential(before: Sequence[str], term: str, after: list[str]) -> bool:
    if term in _CODES:
        return term == "phrase" or _follows(before, _CODE_AFTER)
    if after[0] in _IS:
        return term in _KEYS or bool(re.fullmatch(_PASSWORD, term))
    if term in _KEYS:
        return not _follows(before, _NO_KEY_AFTER)
    if term in ("pass", "pin"):
        if not before:  # "pin the version", or "pin winter"
            return not after[1].isalnum()
        return not (after[0] in _ARTICLES or _follows(before, _VERB_AFTER))
    return bool(re.fullmatch(_PASSWORD, term))


def _is_way_in(before: Sequence[str], term: str, following: str) -> bool:
    if term in ("in", "into"):
        return _follows(before, _IN_AFTER)
    if term in ("on", "onto"):
        is_logging_on = _follows(before, ("log", "logged", "sign", "signed"))
        return is_logging_on and following in _GIVING | {"as", "to"}
    if term == "account":
        return _follows(before, _ACCOUNTS)
    return term in _WAYS_IN and (term, following) != ("auth", ":")  # "auth: fix the redirect"


def _cut_at_credential(before: Sequence[str], term: str, after: list[str], otherwise: int) -> int:
    # "I tried winter, but the password is wrong", and "type winter into the password field"
    length = _past_typing(before, otherwise)
    # "put winter in the password field", and "make winter the password"
    for at, (verb, value, link) in enumerate(zip(before, before[1:], before[2:], strict=False)):
        is_placed = link in ("in", "into", "with", "for", "the", "my", "our")
        if verb in _PUTTING and is_placed and value not in _NO_VALUES:
            length = min(length, at + 1)
    if after[0] in _FEATURES:
        return length
    length = min(length, _cut_at_value_before(before, otherwise))
    if term not in _KEYS and _USERS.intersection(before[-4:-1]):  # "user ops, password winter"
        length = min(length, _past_last(before[:-1], _USERS))
    is_general = term in _KEYS or term in ("passwords", "credentials")
    is_talked_about = (after[0] in _IS and _is_state(after[1:])) or (
        is_general and (after[0] in _LINKS or after[0] in _STATES or after[0] in _MODALS)
    )
    # In a script without spaces, the value may be in the same term.
    return length if is_talked_about else min(length, len(before) + term.isascii())


def _cut_at_value_before(before: Sequence[str], otherwise: int) -> int:
    """As in "winter is the staging password", and "use winter for the password"."""
    for at in range(len(before) - 1, max(0, len(before) - 5), -1):
        term, previous = before[at], before[at - 1]
        if term == "for":
            return _past_first(before[:at], _GIVING - {"with"} | _COPULAS, otherwise)
        if term == ":" and at == 1 and _follows(before[:3], ("the", "my")):
            return 0  # "winter: the password"
        if (term in _COPULAS or term in ("as", "(", "<")) and previous not in _ASKING:
            # "winter, that is the password" has it in the clause before.
            clause = before[: max(0, at - 2) if previous in ("that", "which", "it", "this") else at]
            return _past_last(clause, _PAUSES | _GIVING)
        if term in _LINKS or term in _PAUSES or term in _VERBS:
            break
    return otherwise


def _is_label(before: Sequence[str], term: str, after: list[str]) -> bool:
    """What follows is its value. A word that we do not know may mean "password"."""
    if term in ("=", "-p", "-u", "-a", "-w"):  # the flags of a login
        return True
    is_unknown = term.isalpha() and term != PATH and not is_plain(term)
    if term in _ACCOUNTS or (is_unknown and _follows(before, _USERS)):
        is_named = _follows(before, _USERS | {"as", "in", ":", "use", "uses"})
        return after[0] in ("/", ":", ",", "and") or (
            is_named and (after[0] == "with" or not _goes_on(*after[:2]))
        )
    if term in _LABELS and after[0] == "to" and _SETTING.intersection(before):
        return True
    if after[0] in _COPULAS and all(map(_is_bare, after[1:4])):
        return True  # whatever it is called, that reads like a passphrase
    return (is_unknown or term in _LABELS) and after[0] in _IS and not _goes_on(*after[1:3])


def _is_bare(term: str) -> bool:
    """A word with no sign of a part in a sentence."""
    is_grammar = term in _IS or term in _ADVERBS or term in _MODALS or term.endswith("ing")
    return term.isalpha() and term != PATH and not (is_grammar or is_about_work(term))


def _goes_on(term: str, following: str) -> bool:
    """Whether this starts a statement, where a value would stand alone."""
    is_verb = is_about_work(term) or term in _ADVERBS or (term.endswith("ing") and is_plain(term))
    return term in _STATES or (is_verb and following.isalnum() and following not in ("and", "so"))


def _cut_at_address(before: Sequence[str], term: str, otherwise: int) -> int:
    """As in "to 12 Market Street", and "to mark at example dot com"."""
    if term == "dot" and "at" in before[-4:]:
        return _past_last(before[: _past_last(before, {"at"}) - 1], _LINKS | _IS)
    if term in _STREETS:
        return _past_last(before, _LINKS | _IS)
    if term.isdigit() and _follows(before, _PARTS_OF_A_HOUSE):
        return len(before) - 1
    if term in ("at", "on", "in") and _follows(before, _LIVING):
        return len(before)
    if term.isalnum() and term != PATH and _SENDING.intersection(before) and not is_plain(term):
        return len(before)
    is_numbered = len(before) > 2 and before[-3] in ("to", "at") and before[-2].isdigit()
    if term in _STREETS_AFTER_A_NUMBER or (is_numbered and term in _PLACES):
        near = range(max(0, len(before) - 4), len(before))
        return next((at for at in near if before[at].isdigit()), otherwise)
    return otherwise


def _past_typing(terms: Sequence[str], otherwise: int) -> int:
    starts = (at for at in range(len(terms)) if at == 0 or terms[at - 1] in _LEADS)
    return next((at + 1 for at in starts if terms[at] in _TYPING), otherwise)


def _past_first(terms: Sequence[str], words: Container[str], otherwise: int) -> int:
    return next((at + 1 for at, term in enumerate(terms) if term in words), otherwise)


def _past_last(terms: Sequence[str], words: Container[str]) -> int:
    return max((at + 1 for at, term in enumerate(terms) if term in words), default=0)
