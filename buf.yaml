# For tools/lint. The tests' .proto files are odd on purpose, and are left out.
version: v2
modules:
  - path: proto
  - path: .
    excludes: [proto, tests]
lint:
  # STANDARD would add a Service suffix and a message pair for each method.
  use: [BASIC, ENUM_VALUE_PREFIX, FILE_LOWER_SNAKE_CASE, COMMENT_SERVICE]
  # A sample's directory is named for the sample, not for its package.
  except: [PACKAGE_DIRECTORY_MATCH]
