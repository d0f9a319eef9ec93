---
scenario:
  name: controller
