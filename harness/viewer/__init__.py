"""The static HTML report and the local viewer, which share their templates and charts."""
