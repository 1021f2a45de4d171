"""Finds a password in a text, so that a spec with one is refused and no message repeats it."""

import re

USE_ENV = 'put the address in an environment variable, and write env("NAME") in its place'

_WORD = r"""'(?:[^'\\\n]|\\.){1,500}'|[^\s"']{1,500}"""
_QUOTED = r'[^"\n]'  # a character of a spec's text in quotes
_POSTGRES = r"postgres(?:ql)?(?:\+\w+)?://"
_PASSWORDS = re.compile(
    rf"""(?ix)
      # What is surely an address may have any password, but a port and a path are none.
      {_POSTGRES} [^\s"/:]{{0,200}} : (?! \d+ (?: \s | /[^@]{{0,500}}?[\s?] ) )
        ({_QUOTED}{{1,500}}) @
    | {_POSTGRES} {_QUOTED}{{0,500}}? [?&] (?:ssl)?password = ({_QUOTED}{{1,500}})
    | (?:^|") (?= {_QUOTED}{{0,500}}? \b (?:host|dbname|service|user) \s* = )
        (?> \s* \w+ \s*=\s* (?:{_WORD}) ){{0,50}}? \s* (?:ssl)?password \s*=\s* ({_WORD})
      # Anywhere else, it takes more to tell one from a pattern or a condition.
    | :// [\w%.~+$@-]{{0,200}} : (?!\d+/) ([^\s"]{{1,500}}) @            # scheme://user:…@host
    | :// [^\s"]{{0,500}}? [?&;] (?:(?:ssl)?password|pwd) = ([^\s"]{{1,500}})
    | \b (?:s3|gs):// [^\s"]{{0,500}}? [?&] (?:x-amz-|x-goog-|signature=) ([^\s"]+)  # signed
    | \b (?:host|dbname) = [^\n"]{{0,500}}? \s password \s*=\s* ({_WORD})  # as libpq has it
    | \b password = ({_WORD}) (?= [^\n"]{{0,500}} \s (?:host|dbname) = )
    """
)


def password_spans(text: str) -> list[tuple[int, int]]:
    """Where the text has the password of a URL or of a connection string."""
    if "://" not in text and "password" not in text.lower():
        return []
    return [found.span(found.lastindex or 0) for found in _PASSWORDS.finditer(text)]


def masked(text: str) -> str:
    """The text with stars for each password, so that all else stays in its place."""
    for start, end in password_spans(text):
        text = text[:start] + "*" * (end - start) + text[end:]
    return text
