site_name: Surefoot
site_description: Policies that keep their limits when the world differs from the model.
# Plain file names, so that the pages also open from a folder.
use_directory_urls: false

theme:
  name: material
  # Web fonts would be loaded from another host.
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [wide.css]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
      toc_depth: 3
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            line_length: 80

nav:
  - Home: index.md
  - Tutorials:
      - A spreadsheet of counts: tutorial-table.md
      - A Parquet log: tutorial-log.md
      - Your own simulator: tutorial-simulator.md
  - The problem:
      - Choosing an uncertainty set: uncertainty.md
      - What a status promises: statuses.md
  - Finding a policy:
      - Solving a table: solving.md
      - Learning from a log: learning.md
      - Networks and trees: regressors.md
      - Training in a simulator: training.md
  - Judging a policy:
      - Stress tests: stress.md
      - Comparing policies: compare.md
      - Frontiers: frontier.md
      - Reports: report.md
  - Formats:
      - Models from tables: models.md
      - Models from other tools: other-tools.md
      - Logs: logs.md
      - Simulators: simulators.md
      - Built-in tasks: tasks.md
      - Runs and problem files: runs.md
  - The method:
      - Proofs and departures: method.md
      - Consistency operators: operators.md
      - The trust-region step: trust-region.md
      - Your own set: custom-sets.md
      - Car Racing: car-racing.md
  - Reference:
      - The command line: command-line.md
      - Python: reference.md
      - Limits and failures: limits.md
  - Benchmarks:
      - Tables and loading: benchmarks.md
      - Learning: benchmarks-learning.md
      - Networks and trees: benchmarks-regressors.md
      - Training: benchmarks-training.md
      - Stress tests: benchmarks-stress.md
      - Unusual inputs: benchmarks-unusual.md
  - Contributing: contributing.md
