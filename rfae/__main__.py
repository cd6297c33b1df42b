"""`python -m rfae` is the `rfae` command."""

from rfae.cli import main

main()
