"""The browser's cockpit. Like the command line, it is only a client of the Home."""
