"""`python -m lowtide`."""

from lowtide.cli.start import main

raise SystemExit(main())
