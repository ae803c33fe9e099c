"""Lines of POSIX shell.

`read_line` is for deciding, so it reads only a small part of the language, exactly: a parser that recovers from what
it does not know would disagree with the shell somewhere. `parse` finds what it can in any line, to show it.
"""

from plans.core.base.shell.commands import Command, read_line, run_of_words
from plans.core.base.shell.outline import Script, parse
from plans.core.base.shell.syntax import NotUnderstood

__all__ = ["Command", "NotUnderstood", "Script", "parse", "read_line", "run_of_words"]
