---
galaxy_info:
  author: The CLUES maintainers
  description: Install CLUES on the machine that runs the passes
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
