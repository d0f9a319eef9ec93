---
# For .github/workflows/ in a private repository that holds inventory.yml.
name: CLUES

"on":
  schedule:
    - cron: "*/5 * * * *"
  workflow_dispatch: {}

permissions:
  contents: read

# A pass that is under way is never cancelled.
concurrency:
  group: clues
  cancel-in-progress: false

jobs:
  reconcile:
    # A runner of your own, which has CLUES in /opt/clues and an SSH key, and reaches the BMCs and the store.
    runs-on: [self-hosted, clues]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: /opt/clues/bin/ansible-playbook -i inventory.yml clues.energy.reconcile
        env:
          BMC_USERNAME: ${{ secrets.BMC_USERNAME }}
          BMC_PASSWORD: ${{ secrets.BMC_PASSWORD }}
          PGPASSWORD: ${{ secrets.PGPASSWORD }}
