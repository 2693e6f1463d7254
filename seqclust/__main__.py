"""Entry point of ``python -m seqclust``."""

from seqclust.cli.main import main

if __name__ == "__main__":
    main()
