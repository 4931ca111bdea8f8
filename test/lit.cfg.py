"""Configures lit for every .cute and .test file outside the Inputs folders."""

import os
import sys

import lit.formats

sys.path.insert(0, os.path.dirname(__file__))
from harness import machine

config.name = "cutec"
config.test_format = lit.formats.ShTest()
config.suffixes = [".cute", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(machine.ROOT / "test")
config.test_exec_root = str(machine.BUILD / "test")
config.environment.update(machine.environment())
config.available_features.update(filter(machine.has, machine.FEATURES))
config.substitutions += [
    ("%examples", str(machine.EXAMPLES)),
    ("%python", sys.executable),
]
