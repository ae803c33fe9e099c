"""What an operator watches: logs, metrics and the checks of `plangate doctor`."""


class Caution(Exception):
    """What `plangate doctor` points out without failing, because it may be meant."""
