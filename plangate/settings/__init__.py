"""Django's settings. All that an operator may choose comes from the environment: see docs/configuration.md."""

from plangate.settings.database import *
from plangate.settings.installation import *
from plangate.settings.mail import *
from plangate.settings.monitoring import *
from plangate.settings.sign_in import *
from plangate.settings.slack import *
from plangate.settings.sso import *
from plangate.settings.web import *
from plangate.settings.workers import *
