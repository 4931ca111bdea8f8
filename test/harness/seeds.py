"""Which seeds the generated tests run: a few by default, or the range that CUTE_SEEDS gives."""

import os


def seeds(usual_count: int) -> range:
    """CUTE_SEEDS=100..5000 runs those, and CUTE_SEEDS=17 runs that one."""
    first, _, end = os.environ.get("CUTE_SEEDS", f"0..{usual_count}").partition("..")
    return range(int(first), int(end) if end else int(first) + 1)
