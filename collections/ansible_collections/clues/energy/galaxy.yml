---
namespace: clues
name: energy
version: 0.1.0
readme: README.md
authors:
  - The CLUES maintainers
description: Switch cluster nodes off and on by IPMI, Redfish, Wake-on-LAN, libvirt, OpenNebula or a site's own command
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
