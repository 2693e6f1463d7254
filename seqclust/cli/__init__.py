"""The command line. Commands import the library inside their bodies, which keeps --help quick."""
