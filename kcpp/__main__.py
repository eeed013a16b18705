import sys

from kcpp.cli import main

sys.exit(main())
