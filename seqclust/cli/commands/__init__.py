"""One module for each command: parse the options, call the library, print the result."""
