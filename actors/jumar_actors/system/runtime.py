"""What this process runs on, as a text that can be stored and compared."""

import os
import sys

# Written out, since reading the package's metadata takes longer than a short run.
VERSION = "0.1.0"
RUNTIME = f"jumar {VERSION}, Python {sys.version.split()[0]}, {sys.platform} {os.uname().machine}"
