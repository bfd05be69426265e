"""`python -m jaxvfi`."""

from jaxvfi.cli.main import main

raise SystemExit(main())
