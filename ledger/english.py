"""The mark on words that stay English wherever they are stored, signed or sent to a program."""


def english(template: str) -> str:
    """Returns the template as it is, and puts it in the catalog from which `plans.wording` translates it for a reader.

    Fill it with `str.format` and named fields. A field marked `!s` holds more of Plangate's own words, such as a list,
    a duration or a cause. Any other is never translated.
    """
    return template
