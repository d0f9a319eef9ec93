---
# For .gitlab-ci.yml in a project that holds inventory.yml. Add a pipeline schedule, and BMC_USERNAME, BMC_PASSWORD and
# PGPASSWORD as masked, protected variables.
reconcile:
  # A shell runner of your own, which has CLUES in /opt/clues and an SSH key, and reaches the BMCs and the store.
  tags: [clues]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  resource_group: clues
  interruptible: false
  timeout: 30 minutes
  script:
    - /opt/clues/bin/ansible-playbook -i inventory.yml clues.energy.reconcile
