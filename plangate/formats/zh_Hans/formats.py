# Django's would leave an amount with no separators.
THOUSAND_SEPARATOR = ","
NUMBER_GROUPING = 3
