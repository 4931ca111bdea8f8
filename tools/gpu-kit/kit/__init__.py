"""The hardware kit: everything to be learned from a GPU, in one command."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1]  # holds bin/, lib/ and examples/ once it is packed
