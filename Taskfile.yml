# Run these through ./task, which installs what they need and puts it on the PATH.
version: "3"

tasks:
  default:
    silent: true
    cmd: ./task --list --sort none

  demo:
    desc: Watch two gangs take turns on a real control plane
    silent: true
    cmd: python -m e2e.demo

  sandbox:
    desc: Keep a cluster with racks, teams and traffic up, for kubectl and the dashboard
    silent: true
    cmd: python -m e2e.demo.sandbox {{.CLI_ARGS}}

  test:
    desc: Run every check
    cmds:
      - task: lint
      - {task: unit, vars: {CLI_ARGS: -q -n 2}}
      # These mostly wait for servers, so there are more workers than a small machine has cores.
      - {task: e2e, vars: {CLI_ARGS: -q -n 3 --dist loadfile}}

  lint:
    desc: Check style, types and import layers
    cmds:
      - ruff check . task
      - ruff format --check . task
      - mypy
      - lint-imports

  unit:
    desc: Run the tests that need no API server; arguments go to pytest
    deps: [checkers]
    cmd: pytest -o testpaths="tests plugins/example/tests" {{.CLI_ARGS}}

  e2e:
    desc: Run the tests against a real API server; arguments go to pytest
    deps: [checkers]
    cmd: pytest -o testpaths=e2e {{.CLI_ARGS}}

  e2e:kind:
    desc: Build the image, install it in a kind cluster and test it; needs Docker and kind
    cmd: python -m e2e.kind {{.CLI_ARGS}}

  checkers:
    desc: Install helm, actionlint and promtool, which some tests run
    silent: true
    run: once
    cmd: python task --fetch-checkers

  check:install:
    desc: Install a wheel and a git URL outside the checkout, and run both
    cmd: pytest e2e/check_install.py {{.CLI_ARGS}}

  check:upgrade:
    desc: Upgrade from a running 0.1 and roll back; needs git's history
    deps: [checkers]
    cmd: pytest e2e/check_upgrade.py {{.CLI_ARGS}}

  check:browser:
    desc: Open the HTML reports and the dashboard in Chromium, which must be on the PATH
    cmd: pytest e2e/browser/check_reports.py e2e/browser/check_dashboard.py {{.CLI_ARGS}}

  picture:
    desc: Redraw the pictures of a report and of the dashboard, with Chromium
    cmd: python -m e2e.browser.picture {{.CLI_ARGS}}

  bench:
    desc: Compare Gangline with kube-scheduler and the ceiling; see ./task bench --help
    silent: true
    cmd: python -m e2e.bench {{.CLI_ARGS}}

  chaos:
    desc: Check the guarantee under churn and seeded faults; see ./task chaos --help
    silent: true
    cmd: python -m e2e.chaos {{.CLI_ARGS}}

  histories:
    desc: Check the promises over time in 100,000 simulated histories; see ./task histories --help
    silent: true
    cmd: python -m tests.histories {{.CLI_ARGS}}

  soak:
    desc: Check that memory stays flat over 100,000 pods; see ./task soak --help
    silent: true
    cmd: python -m e2e.soak {{.CLI_ARGS}}

  lock:
    desc: Pin pyproject.toml's dependencies in requirements.lock; --upgrade takes newer ones
    cmds:
      - python -m pip install --quiet "uv>=0.8"
      - >-
        uv pip compile pyproject.toml --group dev --universal --python-version 3.11 --quiet
        --no-header --no-annotate --output-file requirements.lock {{.CLI_ARGS}}
