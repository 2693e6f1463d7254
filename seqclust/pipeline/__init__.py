"""The public calls that take any input: parse the options, load the input once, dispatch, and write."""
