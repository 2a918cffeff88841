"""Finding credentials that are written out. Code and talk about credentials are left alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MASK = "[secret]"

_KNOWN_FORMS = re.compile(
    "|".join(
        [
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
            r"\b(?:knt|gh[opsur]|github_pat|whsec|[sprw]k_(?:live|test))_[\w-]{8,}",
            r"\b(?:npm|hf)_[A-Za-z0-9]{20,}",
            r"(?<![\w-])(?:sk(?!(?:-[a-z]{1,11})+(?![\w-]))|glpat|xox[a-z]|xapp|pypi(?=-A))-[\w-]{10,}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{12,}",
            r"\bAIza[\w-]{20,}",
            r"\beyJ[\w-]{5,}\.[\w-]{5,}(?:\.[\w-]*)?",
            r"hooks\.slack\.com/\S+",
        ]
    )
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_=-]{20,}")

# The rest are compiled when first used, which most daemons never do.
_PASSWORD = r"pass(?:word|wd|phrase|code)|(?<=[_-])pass|\bpass(?=:[ ]?[\"'])|pwd"
_NAME = (
    rf"{_PASSWORD}|secret|token|credentials"
    r"|(?:api|access|secret|private|signing|encryption|master|license|account)[ _-]?key"
)
_QUOTED = r"""(?x:
    [br]? (?P<quote>"{3}|["']) (?P<quoted>(?:\\.|(?!(?P=quote))[^\\\n]){1,500}) (?P=quote)
)"""
_ARGUMENT = rf"""(?:{_QUOTED}|(?P<bare>[^\s"'`]+))"""
_NAMED = rf"""(?ix)
    (?P<name>{_NAME}) (?:[_-](?:key|value|base))? (?:["']\]?(?![ ]:[ ])|`?\*\*|`)?
    (?P<joint>
        (?::[ ]?\w+)? [ \t]* (?:=>|[:!=]?==?|:(?:\*\*)?) [ \t]* `?       # set or compared
      | \)?[ ](?:\|\||\?\?|or)[ ](?=["'])                                # a default
      | [ ]value=(?=["']) | \n[ ]+value:[ ]                              # beside its name
      | \((?=["'])                                                       # passed
      | (?:[ ](?:for|of|on)(?:[ ]\S+){{1,3}}?)? [ ](?:is[ ]set[ ]to|is|to)[ ]`? | [ ]  # said
    )
    (?:{_QUOTED}|(?P<bare>[^\s"'`,;]{{1,500}}))
"""
_PLAIN_KEYS = ("CACHE", "PUBLIC", "SORT", "PRIMARY", "FOREIGN", "PARTITION", "ROUTING", "OBJECT")
_IN_A_URL = "a password in a URL"
_IN_PLACES = {
    _IN_A_URL: r"://[^/\s:@]*:(?!\d+[?#])(?P<bare>[^/\s]+)@",
    "a password in a data source's name": r"(?<=\w):(?P<bare>[^\s:]{1,200})@(?:tcp|unix)\(",
    "a password or key in a tag": rf"(?i)<[\w-]{{0,40}}(?:{_NAME})>(?P<bare>[^\s<]+)</",
    "a password in a login": rf"""(?x)
        (?: (?:\bauth[ ]?=[ ]?|(?:Basic|Digest)Auth)\((?:["'][^"'\n]*["']|\w+),[ ]?(?=["'])
          | \bIDENTIFIED[ ](?:WITH[ ]\w+[ ])?BY[ ](?=["'])
          | (?m:^)(?:requirepass|masterauth)[ ](?=\S+(?m:$))
        ){_ARGUMENT}""",
    "a password in a command": rf"""(?x)
        (?: \bcurl\b.{{0,200}}?\s(?:-u|--user)[ =]?["']?[^\s:]+:
          | \b(?:mysql\w*|mariadb)\b.{{0,200}}?\s-p
          | \b(?:sshpass|login)\b.{{0,200}}?\s-p[ ]?
          | \bredis-cli\b.{{0,200}}?\s-a[ ]
          | --(?:password|token|secret|api-key)[ =](?!-|flag|option|argument|and\b|or\b|is\b|to\b)
        ){_ARGUMENT}""",
    "an authorization header": r"""(?ix)
        (?: authorization["']?:\s*["']?(?:bearer|basic|token)\s+
          | \b(?:bearer|basic)\s+(?=[\w.~+/-]*[\d=])
        )(?P<bare>[\w.~+/=-]{8,})""",
    "a password or key in the environment": rf"""(?x)
        (?<![\w(])(?:[A-Z0-9]+_)*
        (?: [A-Z]*PASSWORD|PASS(?:WD|PHRASE)?|PWD?|SECRET|TOKEN|APIKEY|SALT
          | (?<=_){"".join(f"(?<!{x}_)" for x in _PLAIN_KEYS)}KEY
        )(?:_BASE)?
        (?: = | ["'],[ ](?=["'][^"']*["']\))                  # or the default of `getenv`
          | (?:[ ]=|:)?[ ](?=["']?(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{{6,}}["']?(?m:$))
        ){_ARGUMENT}""",
}
_PLACEHOLDER = r"""(?ax)
    \$[A-Za-z_][A-Za-z_.]*$ | \$[A-Z_\d]+$ | .*\$[({] | [A-Z][A-Z0-9]*(_[A-Z0-9]+)+$  # a variable
  | [<{] | [\[(].*[\])]$ | %[(\w]+\)?[s%]?$ | [xX.*\u2026]+$                          # a gap
  | (?i:your[ _-]|changeme|(pass(word|wd)?|secret|token|string)$)
  | \.{0,2}/[a-z] | ~/                                                                # a path
"""
# Code that fetches the value, such as `args.token` or `read("x")`.
_EXPRESSION = r"""(?ax) [@*&!$(\[]*
    (?: [a-z_][\w.:>?!-]*[(\[<] | (?:[A-Z][a-z]+){2,}\( | [A-Z]\w+Key\w*$
      | [A-Z]\w*(?:::|\[|\(\)?$|\([a-z_.]+\)?$) | [A-Z][A-Za-z]+\(\w+(?:[=(]|\)+$)
      | \w+(?:(?:\??\.|->)[A-Za-z_]\w*)+(?:[(\[]|[)!]*$)
    )"""
# An algorithm, an amount, a type or a state.
_DESCRIPTION = r"""(?ix)
    ( base\d\d\w*|argon2\w*|sha-?\d+|[ehpr]s\d{3}|aes-?\d*|rsa-?\d*|ed25519|x\.?509|oauth2|utf-?8
    | pbkdf2|hmac|uuid\w*|pkcs\#?\d+|\w+\d+array|!vault|!secret )(-[\w-]+)?$
  | \d{1,4}-?[a-z-]+$
  | ( \w*str(ing)?|bytes|bool(ean)?|true|false|undefined|optional|(in)?(valid|correct)|wrong|right
    | empty|blank|unset|strong|short|hidden|shown|(un)?known|there|missing|present
    | \w{3,}(ed|ly|ble|ory) )$
"""
# What a secret's name is set to when it is a package, a header, an option or a field's rules.
_SETTING = r"""(?x)
    [~^]\d+\.\d[\w.-]*$ | (?i:x-[a-z-]+)$ | (?:include|omit|same-origin)$
  | (?:required|nullable|sometimes)\|
"""
_LABEL_BEFORE = r"(?i)(?:forgot|show|hide|toggle)[_-]?\Z"
_DOCUMENT_LINK = r"https://(?:(?:docs|drive)\.google\.com|(?:www\.)?(?:figma\.com|notion\.so))/\S+"
# A commit, a digest or a UUID.
_HARMLESS_RUN = r"""(?x)
    (?:.*[/=])? (?:[0-9a-f]{40} | [0-9a-f]{64} | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})
  | sha\d+-.*
"""


class Secret(NamedTuple):
    start: int
    end: int
    what: str  # says what it looks like, without repeating it


def mask_secrets(text: str) -> str:
    pieces, done = [], 0
    for start, end, _ in sorted(secrets_in(text)):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def secrets_in(text: str) -> Iterator[Secret]:
    """The surest first. They may overlap."""
    for found in _KNOWN_FORMS.finditer(text):
        what = "a private key" if found[0].startswith("-") else "an API key or token"
        yield Secret(*found.span(), what)
    for what, pattern in _IN_PLACES.items():
        for found in re.finditer(pattern, text):
            part = "bare" if found["bare"] else "quoted"
            is_code = part == "bare" and what != _IN_A_URL and re.match(_EXPRESSION, found[part])
            if not (is_code or re.match(_PLACEHOLDER, found[part])):
                yield Secret(*found.span(part), what)
    # Each name is tried, even one that lies in what was taken for the value of another.
    for name in re.finditer(f"(?i){_NAME}", text):
        named = re.compile(_NAMED).match(text, name.start())
        if named and (span := _literal_value(named)):
            yield Secret(*span, "a password or key with its value")
    without_links = re.sub(_DOCUMENT_LINK, lambda link: " " * len(link[0]), text)
    for found in _LONG_RUN.finditer(without_links):
        if _looks_random(found[0]) and not re.fullmatch(_HARMLESS_RUN, found[0]):
            yield Secret(*found.span(), "a long random key")


def _looks_random(run: str) -> bool:
    """Keys change between digits and letter cases far more often than names and paths do."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", run)
    longest_word = max(map(len, re.split(r"[/_=-]", run)))
    return longest_word >= 12 and any(map(str.isdigit, run)) and len(run) < 3.5 * len(pieces)


def _literal_value(named: re.Match[str]) -> tuple[int, int] | None:
    """Where the value is, if it is the secret itself."""
    is_password = named["name"].lower().startswith("p") and "key" not in named["name"].lower()
    if named["quoted"]:
        return named.span("quoted") if _is_quoted_secret(named, is_password) else None
    value = named["bare"].rstrip(".:?)}")
    is_code = re.match(_EXPRESSION, named["bare"]) or re.match(_EXPRESSION, value)
    if is_code or re.match(_PLACEHOLDER, value) or re.match(_DESCRIPTION, value):
        return None
    span = named.start("bare"), named.start("bare") + len(value)
    is_odd = len(value) >= 6 and re.search(r"[\d!@#$%^&*+]", value.rstrip("!"))
    joint = named["joint"].strip()
    if is_odd and (joint or is_password or len(value) >= 16):
        is_variable = " =" in named["joint"] and re.fullmatch(r"[a-z]+\d?(_[a-z]+\d?)+", value)
        is_numbered = " =" in named["joint"] and re.fullmatch(rf"(?:{_NAME})\d", value)
        return None if is_variable or is_numbered else span
    return span if _is_plain_secret(named, value, is_password) else None


def _is_quoted_secret(named: re.Match[str], is_password: bool) -> bool:
    value, joint = named["quoted"], named["joint"].strip()
    is_message = " " in value and named["name"].lower() in value.lower()
    is_prompt = value.endswith((" ", ":")) or value.startswith((" ", ",", ")"))
    if is_message or is_prompt or len(value) < 3 or re.match(_PLACEHOLDER, value):
        return False
    lead = named.string[max(0, named.start() - 7) : named.start()]
    if re.match(_SETTING, value) or re.search(_LABEL_BEFORE, lead):
        return False
    if joint == "(":  # `setPassword("x")`, and not `get_secret("name")`
        return is_password and "set" in lead[-4:]
    # A parser has tokens too.
    is_word = value.replace("_", "").isalpha() and len(value) < 16
    is_lexical = named["name"].lower() == "token" and (is_word or len(value) < 6)
    return not is_lexical and (bool(joint) or is_password)


def _is_plain_secret(named: re.Match[str], value: str, is_password: bool) -> bool:
    """Letters alone are a variable or the next word, unless they end a setting or a sentence."""
    is_variable = re.search(r"_|[a-z][A-Z]|(?i:pass|pw|secret|token|key|value)", value)
    if is_variable or len(value) < (5 if is_password else 16) or not value.isalpha():
        return False
    joint, rest = named["joint"], named.string[named.start("bare") + len(value) :]
    if joint.rstrip("`").endswith((" is ", " is set to ")):
        return bool(re.match(r"`|[.,;]?(?:\n|\Z)|[.,;]\s", rest))
    ending = r"[ \t`]*(?:\n|\Z)" + (r"""|[;"']| \w""" if joint == "=" else "")
    return (joint == "=" or joint.strip(" \t*`") == ":") and bool(re.match(ending, rest))
