"""Checks the examples against PyTorch and the simulator against a GPU, and times the examples."""

import sys

from kit.main import main

sys.exit(main())
