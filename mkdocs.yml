site_name: seqclust
site_description: Cluster biological sequences by exact, vectorised local alignment
strict: true
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
hooks: [scripts/mkdocs_hooks.py]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            force_inspection: true # descriptions of shared options are inserted at import
            filters: ["!^_"]
            heading_level: 2
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Overview: index.md
  - Getting started: [families.md, iris.md, choosing.md, migrating.md]
  - Sequences: [methods.md, search.md, identity.md, splitting.md, trees.md]
  - Tables and results: [tables.md, vectors.md, classification.md, evaluation.md, pictures.md, formats.md, matrices.md]
  - Large jobs: [large.md, long-jobs.md, gpu.md]
  - Reference:
      - commands.md
      - Command reference: reference/commands.md
      - python.md
      - API reference: reference/api.md
      - benchmarks.md
      - data.md
      - changelog.md
  - Development: [contributing.md, architecture.md]
