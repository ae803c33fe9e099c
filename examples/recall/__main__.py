from plangate.demo.alone import run

from .stories import SCRIPTED

run(SCRIPTED)
