# These run the tools of the development environment: see docs/development.md.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^sqlpolicy/
        pass_filenames: false
      - id: sqlpolicy
        name: sqlpolicy
        entry: .venv/bin/sqlpolicy lint
        language: system
        always_run: true
        pass_filenames: false
