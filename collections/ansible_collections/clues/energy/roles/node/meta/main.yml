---
galaxy_info:
  author: The CLUES maintainers
  description: Prepare a node for what its clues_ settings ask
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
