"""Model folders: finding them, and the files that they hold."""
