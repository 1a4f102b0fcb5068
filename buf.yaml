# For tools/lint. The tests' .proto files are odd on purpose, and are left out.
version: v2
modules:
  - path: proto
  - path: .
    excludes: [proto, tests]
lint:
  # STANDARD would add a Service suffix, a message pair for each method, and a prefix on enum
  # values that their C names already have.
  use: [BASIC, FILE_LOWER_SNAKE_CASE]
  # A sample's directory is named for the sample, not for its package.
  except: [PACKAGE_DIRECTORY_MATCH]
