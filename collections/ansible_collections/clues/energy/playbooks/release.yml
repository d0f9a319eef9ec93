---
# End the workstations' window now: close them, save what fits, and requeue their jobs. Honours --check and --limit.
# `-e release_delay=2m` takes the place of clues_release_delay.

- name: Run a pass that releases
  ansible.builtin.import_playbook: reconcile.yml
  vars:
    _clues_releases: true
