"""What building a command costs from Python, beside starting it."""

import subprocess
import timeit

import argwall

words = argwall.argv("git diff {ref}", ref="HEAD")
building = min(timeit.repeat(lambda: argwall.argv("git diff {ref}", ref="HEAD"), number=2000)) / 2000
starting = min(timeit.repeat(lambda: subprocess.run(words, capture_output=True), number=50)) / 50
print(f"Python: building {building * 1e6:.1f} µs, starting {starting * 1e3:.2f} ms")
