"""What a model is: graphs, files, networks and bundles."""
