"""python -m fastcrf"""

import sys

from fastcrf.cli import main

if __name__ == "__main__":
    sys.exit(main())
