---
scenario:
  name: node
