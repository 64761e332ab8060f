"""The web page. Like the command line, it is only a client of the Home."""
