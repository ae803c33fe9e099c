from plangate.demo.alone import run

from .stories import EXAMPLE

run(EXAMPLE)
