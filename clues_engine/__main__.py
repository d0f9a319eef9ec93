import sys

from clues_engine.cli import main

sys.exit(main())
