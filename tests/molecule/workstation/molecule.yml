---
scenario:
  name: workstation
