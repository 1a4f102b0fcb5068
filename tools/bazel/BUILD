# Build files for system directories, and rules for installing.
