"""The translation catalogs. `uv run python -m tests.translation.catalogs` brings them up to date and compiles them.

`django.po` has the words of pages and messages. `english.po` has those marked with `ledger.english`.
"""

import subprocess
import tempfile
from pathlib import Path

import polib
from django.utils.translation.template import templatize

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "plangate/locale/zh_Hans/LC_MESSAGES"
PACKAGES = ("accounts", "approvals", "audit", "plangate", "plans")
KEYWORDS = {
    "django": "_ gettext gettext_lazy ngettext:1,2 ngettext_lazy:1,2 pgettext:1c,2 pgettext_lazy:1c,2 npgettext:1c,2,3",
    "english": "english",
}
HEADER = {
    "Project-Id-Version": "Plangate",
    "Language": "zh_Hans",
    "Last-Translator": "A language model",
    "MIME-Version": "1.0",
    "Content-Type": "text/plain; charset=UTF-8",
    "Content-Transfer-Encoding": "8bit",
    "Plural-Forms": "nplurals=1; plural=0;",
}


def marked():
    """The entries that the source asks for, by domain."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [str(path.relative_to(ROOT)) for each in PACKAGES for path in sorted((ROOT / each).rglob("*.py"))]
        for path in sorted((ROOT / "templates").rglob("*.html")):
            copy = folder / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(templatize(path.read_text(), origin=str(path)))
            files.append(str(path.relative_to(ROOT)))
        command = [
            "xgettext",
            "-LPython",
            "--from-code=UTF-8",
            "--add-location=file",
            "-o-",
            f"-D{folder}",
            f"-D{ROOT}",
        ]
        return {
            domain: polib.pofile(
                subprocess.run(
                    [*command, "-k", *(f"-k{each}" for each in keywords.split()), *files],
                    capture_output=True,
                    text=True,
                    check=True,
                ).stdout
            )
            for domain, keywords in KEYWORDS.items()
        }


def key(entry):
    return entry.msgctxt, entry.msgid, entry.msgid_plural


def translation_of(entry):
    return entry.msgstr_plural.get(0, "") if entry.msgid_plural else entry.msgstr


def set_translation(entry, words):
    if entry.msgid_plural:
        entry.msgstr_plural = {0: words}
    else:
        entry.msgstr = words


def catalog(domain):
    return polib.pofile(FOLDER / f"{domain}.po")


def update():
    for domain, entries in marked().items():
        known = {key(entry): translation_of(entry) for entry in catalog(domain) if not entry.fuzzy}
        new = polib.POFile(wrapwidth=0)
        new.metadata = HEADER
        for entry in entries:
            entry.flags = []  # the tests compare the parameters, whatever their style
            set_translation(entry, known.get(key(entry), ""))
            new.append(entry)
        new.save(FOLDER / f"{domain}.po")
        new.save_as_mofile(FOLDER / f"{domain}.mo")
        print(f"{domain}.po has {len(new):,} entries, of which {len(new.untranslated_entries()):,} need a translation.")


if __name__ == "__main__":
    update()
