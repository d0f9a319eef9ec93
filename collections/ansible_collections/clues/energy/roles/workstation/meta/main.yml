---
galaxy_info:
  author: The CLUES maintainers
  description: Prepare a desktop that is lent at night
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
