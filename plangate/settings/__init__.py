"""Django's settings. What an operator chooses comes from the environment: see docs/reference/configuration.md."""

from plangate.settings.database import *
from plangate.settings.installation import *
from plangate.settings.mail import *
from plangate.settings.monitoring import *
from plangate.settings.sign_in import *
from plangate.settings.slack import *
from plangate.settings.sso import *
from plangate.settings.telemetry import *
from plangate.settings.web import *
from plangate.settings.workers import *
