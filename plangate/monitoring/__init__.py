"""What an operator watches: logs, metrics and the checks of `plangate doctor`."""
