site_name: costfit
use_directory_urls: false  # so the site can be read from a folder

theme:
  name: material
  font: false  # nothing is loaded from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
extra_css: [style.css]
exclude_docs: "*.py"

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Guide:
      - A first model: index.md
      - State the decision: decision.md
      - Other targets: targets.md
      - Read the report: report.md
      - Better models: models.md
      - Defend it: defend.md
      - Use it and keep it right: use.md
      - How it works: how-it-works.md
      - Contributing: contributing.md
  - Tutorials:
      - tutorials/boston.md
      - tutorials/readmission.md
      - tutorials/relapse.md
      - tutorials/programme.md
  - Reference:
      - Flags: reference/flags.md
      - Python: reference/python.md
      - Warning codes: reference/warnings.md
      - What combines with what: reference/pairings.md
      - The model file: reference/model-file.md
      - Rules and limits: reference/rules.md
      - Measured figures: figures.md
      - Changelog: changelog.md
