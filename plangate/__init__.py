"""The project: settings, addresses, the command line, the server, and the pages that span apps."""
