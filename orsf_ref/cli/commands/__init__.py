"""One module for each subcommand of `orsf`."""
