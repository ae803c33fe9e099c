"""Recognising a secret that nobody declared, by its name or by its shape.

Whatever is found here is kept from the approver's first look, so a match is only ever a literal token. In text it has
no space, quote, `$`, bracket or shell operator, and is no option, path or address. A secret scanner's patterns make no
such promise, since they only have to raise an alarm.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from pydantic.alias_generators import to_snake

Span = tuple[int, int]

# Every pattern below needs one of these, in lower case, so most text is never searched.
_HINTS = (
    *("pass", "pwd", "secret", "token", "key", "credential", "authorization", "cookie", "cvv", "cvc", ".env"),
    *("bearer ", "basic ", "@", "curl", "mysql", "eyj", "akia", "asia", "aiza", "hooks.slack"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "npm_", "hf_", "pg_", "whsec_", "k_live_", "k_test_"),
    *("sk-", "glpat-", "pypi-", "xox", "xapp-"),
)

_CREDENTIAL_WORDS = r"passw(?:or)?d|pass_?phrase|passcode|cvv|cvc"
_KINDS_OF_KEY = "api|access|secret|private|signing|encryption|master|license|account|subscription|auth"
_SECRET_NAME = re.compile(
    rf"""(?: (?:{_CREDENTIAL_WORDS}|secret|credential)s? | token | authorization | (?:^|set_|session_)cookie
           | (?:{_KINDS_OF_KEY})_?keys? | (?:api|access|auth)_tokens | (?:db|smtp|user|admin|mysql|redis)_(?:pass|pwd)
         ) (?:_(?:value|string|confirmation|hash|base|\d+))?$""",
    re.VERBOSE,
)
# A place in a list, or a word of a language model.
_OTHER_TOKEN = re.compile(
    r"(?:^|_)(?:page|paging|pagination|next|prev|previous|continue|continuation|cursor|sync|resume|idempotency"
    r"|request|cancel|cancellation|progress|max|min|per|start|stop|end|bos|eos|pad|unk)_?token$"
)
_FILE_NAME = r"(?:[\w-]*\.env(?!\.(?:example|sample|template))(?:\.[\w.-]+)?|credentials|secrets?\.(?:ya?ml|json|toml))"
_IS_SECRET_FILE = re.compile(rf"(?:^|[/\\]){_FILE_NAME}\Z")
_NAMES_ENV_FILE = re.compile(r"(?<![\w.])\.env(?!\w|\.(?:example|sample|template))")

_LITERAL = r"[\w+/=.~@!#%^*:-]"
_SHAPES = re.compile(
    r"""(?<![\w-])(?:
          (eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)                              # a JSON Web Token
        | ((?:AKIA|ASIA)[0-9A-Z]{16}\b | AIza[\w-]{30,})                    # AWS, Google
        | ((?:gh[pousr]|github_pat|npm|hf|pg|whsec|[sr]k_(?:live|test))_(?=[\w-]{0,60}[A-Z\d])[\w-]{16,})
        | ((?:sk|glpat|pypi|xox[a-z]|xapp)-(?=[\w-]{0,60}[A-Z\d])[\w-]{10,})
        | [Bb]earer\ (?![a-z]{1,15}\b(?![.-]\w))(\w[\w.~+/=-]{7,})
        | (?:Basic|(?i:authorization:\ (?:basic|token)))\ (?![A-Z]?[a-z]+\b)(\w[\w+/=]{7,})
        | [a-z][a-z\d+]{0,30}://[\w.%~+-]{0,200}+:([\w.%~+=!^*-]++)(?=@)    # a password in an address
        | hooks\.slack\.com/services/\w+/\w+/(\w{16,})
    )""",
    re.VERBOSE | re.ASCII,
)
_OPTIONS = re.compile(
    rf"""\bcurl\b[^\n;|&]{{0,300}}?\ (?:-u\ ?|--user[ =])["']?[\w.@-]*:({_LITERAL}+)
       | \bmysql\w*\ (?:[^\n;|&]{{0,100}}?\ )?-p["']?({_LITERAL}+)
       | \bsshpass\ -p\ ?["']?({_LITERAL}+)""",
    re.VERBOSE,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----((?:(?:\r?\n|\\n)-?[ ]{0,12}[\w+/=]++)+)", re.ASCII)
_KEY_LINE = re.compile(r"(?:\n|\\n)-? *([\w+/=]+)", re.ASCII)
_ASSIGNMENT = re.compile(
    rf"""(?i:{_CREDENTIAL_WORDS}|pass|pwd|secret|token|key|credential|cookie)(?i:s|_value|_base|_string)?
         (?P<closing>\\?["']|)(?P<sign>=|:[ \t]*|[ \t]+=[ \t]+|\ is\ |\ )(?P<quote>\\?["']|)""",
    re.VERBOSE,
)
_VALUE = re.compile(rf"({_LITERAL}+)([(\[])?")
_NAME_BEFORE = re.compile(r"[\w-]*")
_VARIABLE = re.compile(rf"""(?<![\w-])[A-Z][A-Z\d_]*+=["']?({_LITERAL}{{8,}})""")
_SETTING = re.compile(
    rf"""^[ \t]*+(?:export\ )?"?(?P<name>[\w.-]++)"?(?:=|:\ |\ =\ )
         (?:(?P<quote>["'])(?P<quoted>[^"'\\\n]++)(?P=quote),?[ \t\r]*$|(?P<value>{_LITERAL}+))""",
    re.VERBOSE | re.MULTILINE,
)
_HOST_OR_PARENT = re.compile(r"@[\w-]+\.\w|/\.\.")
_IDENTIFIER = re.compile(r"[A-Za-z]*+[._][A-Za-z_.]*+|None|null|true|false|True|False|undefined")
_CODE = re.compile(r"\$[({]|^\$[A-Z_]+$|[`\n\r]|[<>]\(|^(?:Bearer|Basic) ")
_WORDS = re.compile(r"\w[\w.,!?@#'-]*(?: \w[\w.,!?@#'-]*)+")
_PLAIN_TOKEN = re.compile(r"(?![a-z]{1,15}\Z)(?!.*\.\.)\w[\w+/=.~@!#%^*:-]{5,}")


def may_hold_secret(text: str) -> bool:
    lowered = text.lower()
    return any(hint in lowered for hint in _HINTS)


def is_secret_name(name: str) -> bool:
    return _is_secret_name(name[-80:])


def is_password_name(name: str) -> bool:
    """Only under such a name is a number a secret."""
    return re.search(rf"(?:{_CREDENTIAL_WORDS})$", name[-20:].lower()) is not None


def is_secret_file(path: str) -> bool:
    return _IS_SECRET_FILE.search(path[-100:]) is not None


def is_literal(value: str) -> bool:
    """Whether a whole value can be a password or a passphrase, and not code."""
    if not value or _CODE.search(value) or not value.isprintable():
        return False
    return " " not in value or _WORDS.fullmatch(value) is not None


def is_plain_token(value: str) -> bool:
    """Whether it is one opaque word wherever it is put: no option, no ordinary word, and no shell syntax."""
    return _PLAIN_TOKEN.fullmatch(value) is not None and "://" not in value


def spans(text: str, *, is_prose: bool = False, in_secret_file: bool = False) -> list[Span]:
    """Where the text's secrets are, in order. Of two that overlap, the earlier or else the longer counts."""
    if not (in_secret_file or may_hold_secret(text)):
        return []
    found = [
        *(match.span(match.lastindex or 0) for match in _SHAPES.finditer(text)),
        *_key_lines(text),
        *_assigned(text, is_prose=is_prose),
        *(span for match in _OPTIONS.finditer(text) for span in _token(match, match.lastindex or 0)),
        *(_settings(text) if in_secret_file else ()),
        *(_variables(text) if _NAMES_ENV_FILE.search(text) else ()),
    ]
    apart: list[Span] = []
    for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
        if not apart or start >= apart[-1][1]:
            apart.append((start, end))
    return apart


@lru_cache(1024)
def _is_secret_name(name: str) -> bool:
    snake = re.sub(r"[\W_]+", "_", to_snake(name)).strip("_")
    return bool(_SECRET_NAME.search(snake)) and not _OTHER_TOKEN.search(snake)


def _token(match: re.Match[str], group: int | str) -> Iterator[Span]:
    """The group's span, short of anything that says where a call goes."""
    value = _HOST_OR_PARENT.split(match[group], maxsplit=1)[0].rstrip(".:")
    is_path = value.startswith("/") and not re.fullmatch(r"[A-Za-z\d+/]{40}", value)  # as AWS's secret keys are
    if len(value) >= 4 and value[0] not in "-.~*=#" and not is_path and "://" not in value:
        yield match.start(group), match.start(group) + len(value)


def _key_lines(text: str) -> Iterator[Span]:
    """Line by line, so that the line breaks stay as they were written."""
    for key in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *key.span(1)):
            if re.search(r"[A-Z\d=]", line[1]):
                yield line.span(1)


def _assigned(text: str, *, is_prose: bool) -> Iterator[Span]:
    """As in `PASSWORD=x`, `"api_key": "x"`, `?token=x` and `--password x`."""
    read_to = 0  # so that no part of the text is read twice
    for match in _ASSIGNMENT.finditer(text):
        end, sign = match.start("closing"), match["sign"]
        if end < read_to or (match["closing"] and not match["quote"]):
            continue
        backwards = _NAME_BEFORE.match(text[max(end - 80, 0) : end][::-1])
        name = backwards[0][::-1] if backwards else ""
        if not (is_secret_name(name) and (after := _VALUE.match(text, match.end()))):
            continue
        value, is_called = after.groups()
        # The value may be the next name, as in `token: password=x`.
        read_to = after.end() if len(value) > 80 else read_to
        is_odd = len(value) >= 6 and any(map(str.isdigit, value))
        if sign == " ":
            is_secret = name.startswith("--") or (is_prose and is_odd)
        elif match["quote"]:
            is_secret = True
        else:  # in source code, the value is another variable
            is_secret = is_odd or (sign == "=" and not (_IDENTIFIER.fullmatch(value) or value == name))
            is_secret |= sign == "=" and name.isupper() and "." not in value and not value.isupper()
        if is_secret and not is_called:
            yield from _token(after, 1)


def _settings(text: str) -> Iterator[Span]:
    """In a file of secrets, any value may be one, whatever it is called."""
    for match in _SETTING.finditer(text):
        group = "quoted" if match["quote"] else "value"
        is_named = is_secret_name(match["name"])
        if is_named and match["quote"] and is_literal(match[group]):
            yield match.span(group)
        elif is_named or (len(match[group]) >= 8 and is_plain_token(match[group])):
            yield from _token(match, group) if re.fullmatch(f"{_LITERAL}+", match[group]) else ()


def _variables(text: str) -> Iterator[Span]:
    """Of a command or a patch that names an `.env` file."""
    for match in _VARIABLE.finditer(text):
        if is_plain_token(match[1]):
            yield from _token(match, 1)
